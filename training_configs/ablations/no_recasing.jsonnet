// Words are looked up as they are written.
(import 'ablations.libsonnet').config('no_recasing')
