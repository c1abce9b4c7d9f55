// The shipped French sample. It needs no download.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.default + tasks.sample + { model+: { subword_vectors: null } }
