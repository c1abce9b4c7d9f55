// Universal Dependencies, English. The paper's recipe.
local recipes = import '../recipes.libsonnet';

(import 'ud_en_baseline.jsonnet') + recipes.adversarial(alpha=0.05)
