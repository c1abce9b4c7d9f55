// The paper's adversary against the baseline, and the other adversaries against the paper's.
// None of them edits the text.
local common = import 'common.libsonnet';

{
  base: '../ablations/no_edits.jsonnet',
  datasets: common.ud(['et', 'ro', 'ta']),
  variants: common.baseline_and_adversarial {
    random_noise: common.adversary('random'),
    projected_ascent: common.adversary('projected_ascent'),
    virtual: common.adversary('virtual'),
  },
  seeds: [1, 2, 3],
}
