// CoNLL-2000 chunking.
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';

(import 'conll2000_baseline.jsonnet') + recipes.robust(alpha=0.08)
