// Universal Dependencies, in the language UD_LANG. The paper's recipe for el, et, ga, hu, ro and ta.
local recipes = import '../recipes.libsonnet';

(import 'ud_low_resource_baseline.jsonnet') + recipes.adversarial(alpha=0.05)
