// CoNLL-2003 named entities.
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';

(import 'conll2003_baseline.jsonnet') + recipes.robust()
