// No character encoder.
(import 'ablations.libsonnet').config('no_characters')
