// Several gradient steps within the same radius.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.adversarial(perturbation='projected_ascent')
