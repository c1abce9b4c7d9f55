// No span is swapped for another. It needs spans: -o '{"train_data_path": "my.tsv"}'.
local recipes = import '../recipes.libsonnet';

(import '../columns_baseline.jsonnet') + recipes.robust(without=['swap'])
