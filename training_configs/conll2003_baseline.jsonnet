// CoNLL-2003 named entities.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.default + recipes.english + tasks.conll2003
