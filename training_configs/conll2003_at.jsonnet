// CoNLL-2003 named entities.
local recipes = import 'recipes.libsonnet';

(import 'conll2003_baseline.jsonnet') + recipes.robust()
