// The trainable tables are used as they are.
(import '../ud_at.jsonnet') + { model+: { standardize: false } }
