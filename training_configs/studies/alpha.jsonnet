// The size of the perturbation, chosen on dev for each language.
local common = import 'common.libsonnet';

{
  base: '../ud_at.jsonnet',
  datasets: common.ud(['et', 'ro', 'ta']),
  variants: common.baseline_and_adversarial,
  seeds: [1, 2, 3],
  sweep: { alpha: [0.001, 0.005, 0.01, 0.05, 0.1] },
}
