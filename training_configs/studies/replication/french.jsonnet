// The paper's method alone on two French treebanks, each from the folder of its name.
// Add --parsing for the table of downstream parsing.
local common = import '../common.libsonnet';

common.method_alone {
  base: '../../ud_fr_at.jsonnet',
  datasets: {
    [name]: { corpus: { type: 'ud', language: 'fr', directory: name } }
    for name in ['UD_French-GSD', 'UD_French-Sequoia']
  },
  seeds: [1],
}
