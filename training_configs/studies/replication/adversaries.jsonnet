// Other adversaries against the paper's.
local common = import '../common.libsonnet';

(import '../adversaries.jsonnet') + common.method_alone + { seeds: [1] }
