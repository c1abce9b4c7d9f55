// Random noise of the same norm: the control.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.adversarial(perturbation='random')
