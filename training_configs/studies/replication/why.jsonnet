// What the gain depends on: a baseline and an adversarial model under each change to the recipe.
// A tenth of Basque and of Danish, because their dev and test sets are large.
local common = import '../common.libsonnet';

local changes = {
  no_subword_vectors: { 'model.subword_vectors': null },
  more_dropout: { 'model.dropout': 0.5 },
  no_weight_decay: { 'trainer.optimizer.weight_decay': 0 },
  twice_the_epochs: { 'trainer.num_epochs': 60, 'trainer.patience': null },
};
local adversary(name, value) = { overrides: { ['trainer.callbacks.0.' + name]: value } };

common.method_alone {
  overrides+: { train_share: 0.1 },
  datasets: common.ud(['da', 'eu']),
  variants: common.baseline_and_adversarial {
    smaller_alpha: adversary('alpha', 0.015),
    larger_alpha: adversary('alpha', 0.15),
    random_noise: adversary('perturbation', { type: 'random' }),
  } + {
    [name + '_baseline']: { overrides: changes[name] { 'trainer.callbacks': [] } }
    for name in std.objectFields(changes)
  } + {
    [name]: { overrides: changes[name], compare_with: name + '_baseline' }
    for name in std.objectFields(changes)
  },
  seeds: [1, 2],
}
