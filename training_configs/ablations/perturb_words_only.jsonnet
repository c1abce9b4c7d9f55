// The adversary moves the embeddings of words alone.
(import 'ablations.libsonnet').config('perturb_words')
