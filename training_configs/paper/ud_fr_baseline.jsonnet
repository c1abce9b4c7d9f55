// Universal Dependencies, French. The paper's recipe.
local recipes = import '../recipes.libsonnet';
local tasks = import '../tasks.libsonnet';

recipes.paper() + tasks.ud_fr
