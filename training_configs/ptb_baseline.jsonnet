// The Wall Street Journal part of the Penn Treebank, from PTB_DIR.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.default + tasks.ptb
