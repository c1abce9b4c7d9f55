// Your own file: -o '{"train_data_path": "my.tsv"}'.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.default + tasks.columns
