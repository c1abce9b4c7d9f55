// Universal Dependencies, in the language UD_LANG.
local recipes = import 'recipes.libsonnet';

(import 'ud_baseline.jsonnet') + recipes.robust()
