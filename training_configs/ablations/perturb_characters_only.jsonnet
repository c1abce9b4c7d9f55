// The adversary moves the embeddings of characters alone.
(import 'ablations.libsonnet').config('perturb_characters')
