"""Learning to split running text as a treebank does."""
