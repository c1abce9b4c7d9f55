// No word has its vector hidden.
(import 'ablations.libsonnet').config('no_hiding')
