// CoNLL-2003 named entities, from the folder in CONLL2003_DIR.
local common = import 'common.libsonnet';

{
  base: '../conll2003_at.jsonnet',
  datasets: { conll2003: {} },
  variants: common.baseline_and_adversarial,
  seeds: [1, 2, 3],
}
