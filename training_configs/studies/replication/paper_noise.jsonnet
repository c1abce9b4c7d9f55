// The paper's adversary against random noise of the same size, under its own recipe.
local common = import '../common.libsonnet';

(import 'paper.jsonnet') + {
  datasets: common.ud(['et', 'ro', 'ta']),
  variants+: { random_noise: common.adversary('random') },
}
