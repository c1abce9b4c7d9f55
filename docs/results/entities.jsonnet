// Named entities in three corpora.
local uner(stem) = {
  tag_column: 3,
  train: stem + '-ud-train.iob2',
  validation: stem + '-ud-dev.iob2',
  test: stem + '-ud-test.iob2',
};

{
  base: '../../training_configs/columns_at.jsonnet',
  datasets: {
    uner_da: uner('uner-da/da_ddt'),
    uner_sr: uner('uner-sr/sr_set'),
    wnut17: { train: 'wnut17/train.conll', validation: 'wnut17/dev.conll', test: 'wnut17/test.conll' },
  },
}
