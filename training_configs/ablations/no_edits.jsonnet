// The paper's perturbation alone, with no edits to the text.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.adversarial()
