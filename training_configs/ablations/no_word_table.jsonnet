// No trainable word table.
(import 'ablations.libsonnet').config('no_word_table')
