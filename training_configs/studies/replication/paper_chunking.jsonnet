// The paper's own recipe on CoNLL-2000, from the folder in CONLL2000_DIR. It needs spaCy's
// en_core_web_lg, whose vectors stand in for the paper's GloVe.
(import '../chunking.jsonnet') + {
  base: '../../paper/conll2000_at.jsonnet',
  overrides: {
    'model.word_embedding.pretrained_file': 'spacy://en_core_web_lg',
    'model.word_embedding.embedding_dim': 300,
  },
  seeds: [1],
}
