// Your own file: -o '{"train_data_path": "my.tsv"}'. The paper's recipe.
local recipes = import '../recipes.libsonnet';

(import 'columns_baseline.jsonnet') + recipes.adversarial(alpha=0.05)
