// What each part adds. Every ablation is compared with the whole adversarial model.
local common = import 'common.libsonnet';
local ablations = (import '../ablations/ablations.libsonnet').overrides();

{
  base: '../ud_at.jsonnet',
  datasets: common.ud(['et', 'ro', 'ta']),
  variants: common.baseline_and_adversarial {
    [name]: { overrides: ablations[name], compare_with: 'adversarial' }
    for name in std.objectFields(ablations)
    if ablations[name] != {} && name != 'no_hiding'  // Only plain text has words hidden.
  } + { random_noise: common.adversary('random') },
  seeds: [1, 2, 3],
}
