// Universal Dependencies, in the language UD_LANG. The paper's recipe for most languages.
local recipes = import '../recipes.libsonnet';
local tasks = import '../tasks.libsonnet';

recipes.paper() + tasks.ud
