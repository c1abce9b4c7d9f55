// CoNLL-2000 chunking.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.chunks + tasks.conll2000
