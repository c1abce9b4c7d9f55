"""From running text to sentences and words, by rules or as a treebank does it."""
