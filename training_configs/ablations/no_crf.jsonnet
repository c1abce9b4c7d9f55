// A softmax for each word in place of the CRF.
(import '../ud_at.jsonnet') + { model+: { decoder: { type: 'softmax' } } }
