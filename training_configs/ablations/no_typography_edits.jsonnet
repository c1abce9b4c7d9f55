// Quotes, apostrophes and dashes stay as they are.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.robust(without=['typography'])
