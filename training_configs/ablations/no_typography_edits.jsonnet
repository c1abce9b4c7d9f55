// Quotes, apostrophes and dashes stay as they are, just as in ud_at.
(import 'ablations.libsonnet').config('no_typography_edits')
