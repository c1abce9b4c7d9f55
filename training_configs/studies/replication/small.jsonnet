// The paper's method alone, on its six low-resource languages.
local common = import '../common.libsonnet';

(import '../ud_low_resource.jsonnet') + common.method_alone
