// Virtual adversarial training, which also learns from plain text:
//   -o '{"unlabeled_data_path": "text.txt"}'
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.adversarial(perturbation='virtual') + {
  unlabeled_data_path: null,
  unlabeled_ratio: 3,
}
