// CoNLL-2000 chunking.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.chunks + recipes.english + tasks.conll2000
