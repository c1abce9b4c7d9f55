// CoNLL-2003 named entities.
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';
local tasks = import '../tasks.libsonnet';

recipes.default + recipes.context('FacebookAI/roberta-base') + tasks.conll2003
