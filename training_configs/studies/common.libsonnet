{
  low_resource: ['el', 'et', 'ga', 'hu', 'ro', 'ta'],
  high_resource: [
    'bg', 'cs', 'da', 'de', 'en', 'es', 'eu', 'fa', 'fi', 'fr', 'he',
    'hi', 'hr', 'id', 'it', 'nl', 'no', 'pl', 'pt', 'sl', 'sv',
  ],

  // A data set for each language: its treebank under UD_DIR, or else UD 1.2, downloaded.
  ud(languages):: {
    [language]: { corpus: { type: 'ud', language: language } }
    for language in languages
  },

  baseline_and_adversarial: {
    baseline: { overrides: { 'trainer.callbacks': [] } },
    adversarial: {},
  },

  // A variant with another perturbation, which is compared with the paper's.
  adversary(name):: {
    overrides: { 'trainer.callbacks.0.perturbation': { type: name } },
    compare_with: 'adversarial',
  },

  // Added to a study in replication/: our recipe with the paper's perturbation alone, and with
  // no edits to the text, no recasing, no input of casing and no margin for spans.
  method_alone:: {
    base: '../../ud_at.jsonnet',
    overrides+: {
      'trainer.callbacks.0.edits': [],
      'model.ignore_case': false,
      'model.subword_vectors.recase': false,
      'model.inputs': null,
      'model.span_margin': 0,
    },
  },
}
