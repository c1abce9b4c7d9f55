// No span is swapped for another, just as in columns_at: -o '{"train_data_path": "my.tsv"}'.
(import 'ablations.libsonnet').config('no_swapping', import '../columns_at.jsonnet')
