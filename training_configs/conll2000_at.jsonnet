// CoNLL-2000 chunking.
local recipes = import 'recipes.libsonnet';

(import 'conll2000_baseline.jsonnet') + recipes.robust(alpha=0.08)
