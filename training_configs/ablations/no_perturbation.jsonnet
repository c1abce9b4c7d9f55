// The edits to the text alone.
(import 'ablations.libsonnet').config('no_perturbation')
