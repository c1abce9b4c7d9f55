// The Wall Street Journal part of the Penn Treebank, from PTB_DIR. The paper's recipe.
local recipes = import '../recipes.libsonnet';
local tasks = import '../tasks.libsonnet';

recipes.paper(hidden_size=200, embedding_dim=100) + tasks.ptb
