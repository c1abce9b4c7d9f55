// No sentence loses its accents.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.robust(without=['accents'])
