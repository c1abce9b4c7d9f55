// The size of the paper's perturbation, with no edits to the text.
local common = import '../common.libsonnet';

(import '../alpha.jsonnet') + common.method_alone + { seeds: [1] }
