// A task is a corpus and a reader. docs/training.md says where each corpus is looked for.
local task(corpus, reader) = {
  corpus: corpus,
  dataset_reader: { encoding: 'utf-8', language: 'xx', scheme: null } + reader,
};
local conllu = { type: 'conllu_tags', tag_column: 'upos' };
local columns = { type: 'column_tags', word_column: null, tag_column: null };

{
  sample: task({ type: 'sample' }, conllu { language: 'fr' }),
  ud: task({ type: 'ud', release: '1.2' }, conllu),
  ud_fr: task({ type: 'ud', release: '1.2', language: 'fr' }, conllu { language: 'fr' }),
  ud_full: task(
    { type: 'ud', release: '2.17' },
    { type: 'conllu_tags', columns: ['upos', 'xpos', 'feats', 'lemma'] },
  ),
  ud_parse: self.ud_full { dataset_reader+: { columns+: ['arcs'] } },
  ptb: task({ type: 'ptb' }, { type: 'ptb_tags', language: 'en' }),
  conll2000: task({ type: 'conll2000' }, columns { language: 'en' }),
  conll2003: task({ type: 'conll2003' }, columns { language: 'en' }),
  columns: task({ type: 'files' }, columns),
}
