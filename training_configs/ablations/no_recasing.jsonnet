// Words are looked up as they are written.
(import '../ud_at.jsonnet') + { model+: { ignore_case: false, subword_vectors+: { recase: false } } }
