// Universal Dependencies, French. The paper's recipe.
local recipes = import '../recipes.libsonnet';

(import 'ud_fr_baseline.jsonnet') + recipes.adversarial(alpha=0.05)
