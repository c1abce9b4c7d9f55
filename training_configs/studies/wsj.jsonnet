// Parts of speech in the Penn Treebank's Wall Street Journal, from the folder in PTB_DIR.
local common = import 'common.libsonnet';

{
  base: '../ptb_at.jsonnet',
  datasets: { wsj: {} },
  variants: common.baseline_and_adversarial,
  seeds: [1, 2, 3],
}
