// No sentence has its case changed.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.robust(without=['case'])
