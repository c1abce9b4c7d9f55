// Universal Dependencies, in the language UD_LANG.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.default + tasks.ud
