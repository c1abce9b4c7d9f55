// Your own file: -o '{"train_data_path": "my.tsv"}'.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.default + tasks.columns + {
  // A model that has learnt a large corpus's names by heart is slow to mark new ones.
  model+: { span_margin: { small: 0.75, large: 2 } },
}
