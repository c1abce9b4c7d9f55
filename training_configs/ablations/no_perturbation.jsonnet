// The edits to the text alone.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.robust(alpha=0)
