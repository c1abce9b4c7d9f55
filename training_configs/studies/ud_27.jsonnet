// All 27 languages of the paper.
local common = import 'common.libsonnet';

{
  base: '../ud_at.jsonnet',
  datasets: common.ud(common.high_resource + common.low_resource),
  variants: common.baseline_and_adversarial,
  seeds: [1, 2, 3],
}
