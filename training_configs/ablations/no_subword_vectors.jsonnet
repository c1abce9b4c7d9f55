// No pretrained vectors, and so no download.
(import 'ablations.libsonnet').config('no_subword_vectors')
