// No sentence loses its accents.
(import 'ablations.libsonnet').config('no_accent_edits')
