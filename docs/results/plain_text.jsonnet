// A few labelled words, with the rest of each corpus as plain text. Each corpus has a contextual
// teacher, trained on the same words, in runs/teacher-NAME.
{
  base: '../../training_configs/columns_at.jsonnet',
  datasets: {
    [name]: {
      train: 'derived/%s-train.tsv' % name,
      validation: 'derived/%s-dev.tsv' % name,
      test: 'derived/%s-test.tsv' % name,
      overrides: {
        unlabeled_data_path: 'derived/%s-plain.tsv' % name,
        teacher: 'runs/teacher-' + name,
      },
    }
    for name in ['eu', 'uner_da', 'uner_sr']
  },
  variants: {
    labels_alone: { overrides: { unlabeled_data_path: null, teacher: null } },
    plain_text: { overrides: { teacher: null } },
    distilled: {},
  },
  baseline: 'labels_alone',
  seeds: [1],
}
