// The callback on a model from elsewhere, allennlp-models' crf_tagger: name its embedding tables.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

local tables = [
  'text_field_embedder.token_embedder_tokens',
  'text_field_embedder.token_embedder_token_characters._embedding._module',
];

recipes.common + tasks.ud + recipes.adversarial(alpha=0.05, embeddings=tables) + {
  dataset_reader+: {
    token_indexers: {
      tokens: { type: 'single_id' },
      token_characters: { type: 'characters', min_padding_length: 1 },
    },
  },
  // Words seen once train the unknown-word vector.
  vocabulary: { min_count: { tokens: 2 } },
  model: {
    type: 'crf_tagger',
    text_field_embedder: {
      token_embedders: {
        tokens: { type: 'embedding', embedding_dim: 64 },
        token_characters: {
          type: 'character_encoding',
          embedding: { embedding_dim: 30, vocab_namespace: 'token_characters' },
          encoder: { type: 'lstm', input_size: 30, hidden_size: 50, bidirectional: true },
        },
      },
    },
    encoder: { type: 'lstm', input_size: 164, hidden_size: 150, bidirectional: true },
    dropout: 0.5,
  },
  trainer+: { optimizer: { type: 'adam', lr: 0.003 }, num_epochs: 30, patience: 5 },
}
