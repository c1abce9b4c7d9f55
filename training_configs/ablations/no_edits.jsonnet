// The paper's perturbation alone, with no edits to the text.
(import 'ablations.libsonnet').config('no_edits')
