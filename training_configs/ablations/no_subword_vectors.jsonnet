// No pretrained vectors, and so no download.
(import '../ud_at.jsonnet') + { model+: { subword_vectors: null } }
