// Quotes, apostrophes and dashes stay as they are.
(import 'ablations.libsonnet').config('no_typography_edits')
