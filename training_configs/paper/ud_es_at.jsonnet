// Universal Dependencies, Spanish. The paper's recipe.
local recipes = import '../recipes.libsonnet';

(import 'ud_es_baseline.jsonnet') + recipes.adversarial(alpha=0.01)
