// The shipped French sample. It needs no download.
local recipes = import 'recipes.libsonnet';

(import 'sample_baseline.jsonnet') + recipes.robust()
