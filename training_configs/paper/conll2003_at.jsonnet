// CoNLL-2003 named entities. The paper's recipe.
local recipes = import '../recipes.libsonnet';

(import 'conll2003_baseline.jsonnet') + recipes.adversarial(alpha=0.05)
