// The paper's six low-resource languages.
local common = import 'common.libsonnet';

{
  base: '../ud_at.jsonnet',
  datasets: common.ud(common.low_resource),
  variants: common.baseline_and_adversarial,
  seeds: [1, 2, 3],
}
