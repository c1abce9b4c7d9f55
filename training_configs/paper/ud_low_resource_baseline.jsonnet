// Universal Dependencies, in the language UD_LANG. The paper's recipe for el, et, ga, hu, ro and ta.
local recipes = import '../recipes.libsonnet';
local tasks = import '../tasks.libsonnet';

recipes.paper(hidden_size=100) + tasks.ud
