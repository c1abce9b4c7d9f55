// Universal Dependencies, French.
local recipes = import 'recipes.libsonnet';

(import 'ud_fr_baseline.jsonnet') + recipes.adversarial()
