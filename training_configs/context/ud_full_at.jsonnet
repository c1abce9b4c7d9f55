// UPOS, XPOS, features and lemmas, on a current release of Universal Dependencies (UD_LANG).
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';

(import '../ud_full_at.jsonnet') + recipes.context()
