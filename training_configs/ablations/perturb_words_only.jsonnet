// The adversary moves the embeddings of words alone.
local recipes = import '../recipes.libsonnet';

(import '../ud_baseline.jsonnet') + recipes.robust(embeddings=['words'])
