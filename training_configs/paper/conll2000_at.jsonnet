// CoNLL-2000 chunking. The paper's recipe.
local recipes = import '../recipes.libsonnet';

(import 'conll2000_baseline.jsonnet') + recipes.adversarial(alpha=0.05)
