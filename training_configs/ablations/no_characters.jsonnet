// No character encoder.
(import '../ud_at.jsonnet') + { model+: { character_encoder: null } }
