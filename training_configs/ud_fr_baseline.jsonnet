// Universal Dependencies, French.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.default + tasks.ud_fr
