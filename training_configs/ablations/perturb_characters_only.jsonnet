// The adversary moves the embeddings of characters alone.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.robust(embeddings=['characters'])
