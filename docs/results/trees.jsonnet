// What the adversary adds to a contextual parser, on the Hungarian of UD 1.2.
local common = import '../../training_configs/studies/common.libsonnet';

{
  base: '../../training_configs/context/ud_parse_at.jsonnet',
  overrides: { splitter: false },
  datasets: common.ud(['hu']),
  column: 'arcs',
}
