// No word gets a typo.
(import 'ablations.libsonnet').config('no_typos')
