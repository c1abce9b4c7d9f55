// No span is swapped for another. It needs spans: -o '{"train_data_path": "my.tsv"}'.
(import 'ablations.libsonnet').config('no_swapping', import '../columns_at.jsonnet')
