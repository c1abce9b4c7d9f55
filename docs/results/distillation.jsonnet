// The corpora of plain_text.jsonnet, each with a contextual teacher in runs/teacher-NAME.
local plain = import 'plain_text.jsonnet';

{
  base: plain.base,
  datasets: {
    [name]: plain.datasets[name] { overrides+: { teacher: 'runs/teacher-' + name } }
    for name in ['eu', 'uner_da', 'uner_sr']
  },
  variants: {
    default: { overrides: { unlabeled_data_path: null, teacher: null } },
    distilled: {},
  },
  baseline: 'default',
}
