// No sentence has its case changed.
(import 'ablations.libsonnet').config('no_case_edits')
