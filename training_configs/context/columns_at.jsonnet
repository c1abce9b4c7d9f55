// Your own file: -o '{"train_data_path": "my.tsv"}'.
// With the states of a frozen encoder: more accurate, and slower to tag with.
local recipes = import '../recipes.libsonnet';

(import 'columns_baseline.jsonnet') + recipes.robust()
