// CoNLL-2000 chunking.
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';
local tasks = import '../tasks.libsonnet';

recipes.chunks + recipes.context('FacebookAI/roberta-base') + tasks.conll2000 + {
  model+: { dropout+: { large: 0.15 } },
}
