// Named entities in seven corpora, whose folders are in the working directory.
local uner(stem) = {
  tag_column: 3,
  train: stem + '-ud-train.iob2',
  validation: stem + '-ud-dev.iob2',
  test: stem + '-ud-test.iob2',
};
local splits(folder, suffix) = {
  train: folder + '/train' + suffix,
  validation: folder + '/dev' + suffix,
  test: folder + '/test' + suffix,
};

{
  base: '../../training_configs/columns_at.jsonnet',
  datasets: {
    uner_da: uner('uner-da/da_ddt'),
    uner_sr: uner('uner-sr/sr_set'),
    wnut17: splits('wnut17', '.conll'),
  } + {
    [language]: splits('masakhaner/' + language, '.txt')
    for language in ['amh', 'hau', 'luo', 'wol']
  },
}
