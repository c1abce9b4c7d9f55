// The trainable tables are used as they are.
(import 'ablations.libsonnet').config('no_standardizing')
