// UPOS, XPOS, features, lemmas and trees, on a current release of UD (UD_LANG).
local recipes = import 'recipes.libsonnet';

(import 'ud_parse_baseline.jsonnet') + recipes.robust()
