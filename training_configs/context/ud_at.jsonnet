// Universal Dependencies, in the language UD_LANG.
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';

(import '../ud_at.jsonnet') + recipes.context()
