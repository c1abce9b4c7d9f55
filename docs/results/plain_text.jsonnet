// A few labelled words, with the rest of each corpus as plain text.
local without_text = { unlabeled_data_path: null };
local without_adversary = { 'trainer.callbacks': [] };

{
  base: '../../training_configs/columns_at.jsonnet',
  datasets: {
    [name]: {
      train: 'derived/%s-train.tsv' % name,
      validation: 'derived/%s-dev.tsv' % name,
      test: 'derived/%s-test.tsv' % name,
      overrides: { unlabeled_data_path: 'derived/%s-plain.tsv' % name },
    }
    for name in ['da', 'en', 'eu', 'uner_da', 'uner_sr']
  },
  variants: {
    baseline: { overrides: without_text + without_adversary },
    adversarial: {},
    no_adversary: { overrides: without_adversary },
  },
}
