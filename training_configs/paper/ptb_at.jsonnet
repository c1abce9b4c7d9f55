// The Wall Street Journal part of the Penn Treebank, from PTB_DIR. The paper's recipe.
local recipes = import '../recipes.libsonnet';

(import 'ptb_baseline.jsonnet') + recipes.adversarial(alpha=0.01)
