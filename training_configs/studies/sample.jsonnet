// Baseline against adversarial on the shipped sample. Downloads nothing.
local common = import 'common.libsonnet';

{
  base: '../sample_at.jsonnet',
  datasets: { sample: {} },
  variants: common.baseline_and_adversarial,
  seeds: [1, 2, 3],
}
