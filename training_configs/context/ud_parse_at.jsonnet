// UPOS, XPOS, features, lemmas and trees, on a current release of UD (UD_LANG).
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';

(import '../ud_parse_at.jsonnet') + recipes.context() + recipes.parse_in_context
