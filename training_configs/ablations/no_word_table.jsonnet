// No trainable word table.
(import '../ud_at.jsonnet') + { model+: { word_embedding: null } }
