// CoNLL-2000 chunking, from the folder in CONLL2000_DIR.
local common = import 'common.libsonnet';

{
  base: '../conll2000_at.jsonnet',
  datasets: { conll2000: {} },
  variants: common.baseline_and_adversarial,
  seeds: [1, 2, 3],
}
