// The paper's adversary against the baseline, and the other adversaries against the paper's.
// None of them edits the text.
local common = import 'common.libsonnet';
local adversary(name) = {
  overrides: { 'trainer.callbacks.0.perturbation': { type: name } },
  compare_with: 'adversarial',
};

{
  base: '../ablations/no_edits.jsonnet',
  datasets: common.ud(['et', 'ro', 'ta']),
  variants: common.baseline_and_adversarial {
    random_noise: adversary('random'),
    projected_ascent: adversary('projected_ascent'),
    virtual: adversary('virtual'),
  },
  seeds: [1, 2, 3],
}
