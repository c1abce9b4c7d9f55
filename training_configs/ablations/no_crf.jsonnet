// A softmax for each word in place of the CRF.
(import 'ablations.libsonnet').config('no_crf')
