// The Wall Street Journal part of the Penn Treebank, from PTB_DIR.
local recipes = import 'recipes.libsonnet';

(import 'ptb_baseline.jsonnet') + recipes.robust()
