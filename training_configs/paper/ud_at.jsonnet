// Universal Dependencies, in the language UD_LANG. The paper's recipe for most languages.
local recipes = import '../recipes.libsonnet';

(import 'ud_baseline.jsonnet') + recipes.adversarial(alpha=0.05)
