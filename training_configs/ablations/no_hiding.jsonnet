// No word of plain text has its vector hidden.
(import 'ablations.libsonnet').config('no_hiding')
