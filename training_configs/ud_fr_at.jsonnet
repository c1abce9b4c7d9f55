// Universal Dependencies 1.2, French: the paper's task, with version 1's tags such as CONJ.
// For a current release: -o '{"corpus.release": "2.17"}'.
local recipes = import 'recipes.libsonnet';

(import 'ud_fr_baseline.jsonnet') + recipes.robust()
