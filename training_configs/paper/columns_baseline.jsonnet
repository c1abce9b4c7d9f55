// Your own file: -o '{"train_data_path": "my.tsv"}'. The paper's recipe.
local recipes = import '../recipes.libsonnet';
local tasks = import '../tasks.libsonnet';

recipes.paper() + tasks.columns
