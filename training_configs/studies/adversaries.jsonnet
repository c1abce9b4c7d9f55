// The paper's adversary against the baseline, and the other adversaries against the paper's.
local common = import 'common.libsonnet';
local adversary(name) = {
  overrides: { 'trainer.callbacks.0.perturbation': { type: name } },
  compare_with: 'adversarial',
};

{
  base: '../ud_at.jsonnet',
  datasets: common.ud(['et', 'ro', 'ta']),
  variants: common.baseline_and_adversarial {
    random_noise: adversary('random'),
    projected_ascent: adversary('projected_ascent'),
    virtual: adversary('virtual'),
  },
  seeds: [1, 2, 3],
}
