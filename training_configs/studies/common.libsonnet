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
}
