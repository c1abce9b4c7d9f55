// UPOS, XPOS, features and lemmas, on a current release of Universal Dependencies (UD_LANG).
local recipes = import 'recipes.libsonnet';

(import 'ud_full_baseline.jsonnet') + recipes.robust()
