// Fine-tunes a transformer on Universal Dependencies (UD_LANG), perturbing its subword embeddings.
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

// Longer sentences are cut into windows of max_length pieces, and tagged whole.
local transformer = {
  type: 'pretrained_transformer_mismatched',
  model_name: 'FacebookAI/xlm-roberta-base',
  max_length: 512,
};
local table = 'text_field_embedder.token_embedder_pieces._matched_embedder.transformer_model.embeddings.word_embeddings';

recipes.common + tasks.ud + recipes.adversarial(alpha=0.02, embeddings=[table]) + {
  dataset_reader+: { token_indexers: { pieces: transformer } },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 10, sorting_keys: ['tokens'] } },
  validation_data_loader: { batch_size: 10 },
  model: {
    type: 'sequence_tagger',
    text_field_embedder: { token_embedders: { pieces: transformer } },
    decoder: { type: 'fast_crf' },
    dropout: 0.1,
  },
  trainer+: {
    // The input table is two thirds of XLM-R, and a treebank touches few of its rows.
    no_grad: ['word_embeddings', 'pooler'],
    optimizer: {
      type: 'huggingface_adamw',
      lr: 1e-3,
      parameter_groups: [[['transformer_model'], { lr: 6e-5 }]],
    },
    learning_rate_scheduler: { type: 'slanted_triangular', cut_frac: 0.1 },
    grad_norm: 1.0,
    num_epochs: 10,
    patience: 4,
  },
}
