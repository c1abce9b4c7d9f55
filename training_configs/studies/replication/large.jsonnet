// The paper's method alone on larger corpora. English is UD 1.3, from the folder ud-1.3, and
// CoNLL-2000 is from the folder in CONLL2000_DIR.
local chunking = (import '../../tasks.libsonnet').conll2000;
local common = import '../common.libsonnet';

common.method_alone {
  datasets: common.ud(['da', 'eu']) {
    en: { corpus: { type: 'ud', language: 'en', directory: 'ud-1.3' } },
    conll2000: { corpus: chunking.corpus, overrides: { dataset_reader: chunking.dataset_reader } },
  },
  seeds: [1],
}
