// What every config shares. A config is a task, a recipe and, for `_at`, the adversary.
local lstm(size) = { type: 'fast_lstm', hidden_size: size, bidirectional: true };

local characters = {
  type: 'fast_character_encoding',
  embedding: { embedding_dim: 30, vocab_namespace: 'characters' },
  encoder: { type: 'lstm', hidden_size: 50, bidirectional: true },
};

{
  common: {
    type: 'tagging',
    random_seed: 1,
    numpy_seed: self.random_seed,
    pytorch_seed: self.random_seed,
    data_loader: { batch_size: 10, shuffle: true },
    validation_data_loader: { batch_size: 50 },
    trainer: {
      cuda_device: -1,
      callbacks: [],
      checkpointer: { type: 'kill_safe', keep_most_recent_by_count: 1 },
      run_confidence_checks: false,
    },
    evaluate_on_test: true,
    include_in_archive: ['at_allennlp.json', 'vectors'],
  },

  // Chosen on development sets: see docs/training.md. `large` is from 60,000 training words.
  default: self.common {
    model: {
      type: 'sequence_tagger',
      word_embedding: { type: 'word_table', embedding_dim: 32, initial_std: 0.01, sparse: true },
      subword_vectors: {
        type: 'subword_vectors',
        model_name: 'FacebookAI/xlm-roberta-base',
        piece_dim: 128,
        pooling: ['mean', 'last'],
        recase: true,
      },
      character_encoder: characters { encoder+: { hidden_size: { small: 50, large: 64 } } },
      inputs: { casing: { type: 'casing' } },
      encoder: lstm(128) { num_layers: { small: 1, large: 2 }, dropout: { small: 0, large: 0.2 } },
      decoder: { type: 'fast_crf' },
      ignore_case: true,
      span_margin: 0.75,
      standardize: true,
      dropout: { small: 0.3, large: 0.25 },
      character_dropout: 0.1,
      unknown_smoothing: 1.0,
    },
    data_loader+: { batch_size: { small: 16, large: 32 } },
    unlabeled_ratio: 2,
    epoch_budget: {
      words: { small: 500000, large: 2400000 },
      fewest: { small: 12, large: 6 },
      most: { small: 30, large: 12 },
    },
    trainer+: {
      optimizer: {
        type: 'fast_adam',
        lr: { small: 0.005, large: 0.004 },
        betas: [0.9, 0.99],
        weight_decay: { small: 0.5, large: 0.1 },
      },
      moving_average: { type: 'periodic', share: 0.15, every: 4 },
      patience: 10,
    },
  },

  // For several columns. A corpus then has more to teach, so it gets more epochs and less decay.
  full: self.default {
    model+: { heads: {} },
    epoch_budget: {
      words: { small: 1000000, large: 3600000 },
      fewest: { small: 20, large: 9 },
      most: { small: 30, large: 18 },
    },
    trainer+: { optimizer+: { weight_decay+: { small: 0.25 } } },
  },

  // For trees beside those columns: a wider and deeper LSTM, and smaller steps.
  parse: self.full {
    model+: {
      encoder+: { hidden_size: 192, num_layers: 2, dropout: 0.3 },
      heads+: { feats: { weight: 3 } },  // or the trees' larger loss costs them accuracy
    },
    data_loader+: { batch_size: 16 },
    trainer+: { optimizer+: { lr: 0.003, betas: [0.9, 0.95] } },
  },

  // For chunks. Every word is in one, so a corpus has more to teach.
  chunks: self.default {
    model+: { word_embedding+: { embedding_dim: 64 } },
    data_loader+: { batch_size: 16 },
  },

  // Added to another recipe, for the English benchmarks: an English table, and a wider model.
  english:: {
    model+: {
      subword_vectors+: { model_name: 'FacebookAI/roberta-base', piece_dim: 256 },
      encoder+: { hidden_size: { small: 128, large: 192 } },
      dropout: 0.3,
    },
  },

  // Added to another recipe: each word's state in a frozen encoder. See docs/training.md.
  context(model_name='FacebookAI/xlm-roberta-base'):: {
    model+: {
      context: {
        type: 'contextual_states',
        model_name: model_name,
        layers: [8],
        output_dim: 384,
        neighbours: true,
        recase: true,
      },
      subword_vectors: null,
      encoder+: { num_layers: 1, dropout: 0 },
    },
    edit_rates:: { case: 0.3 },  // At 0.1, entities in lower case lose 3 points more.
    epoch_budget: {
      words: { small: 250000, large: 700000 },
      fewest: { small: 8, large: 5 },
      most: { small: 20, large: 8 },
    },
  },

  // Added after `context`, since trees still need both layers, and more epochs than tags.
  parse_in_context:: {
    model+: { encoder+: $.parse.model.encoder },
    edit_rates:: {},
    epoch_budget: { words: { small: 600000, large: 1600000 }, fewest: 8, most: 20 },
  },

  // Yasunaga, Kasai and Radev (2018). For its vectors, set model.word_embedding.pretrained_file.
  paper(hidden_size=150, embedding_dim=64):: self.common {
    model: {
      type: 'sequence_tagger',
      word_embedding: { type: 'word_table', embedding_dim: embedding_dim, pretrained_file: null },
      character_encoder: characters,
      encoder: lstm(hidden_size),
      decoder: { type: 'fast_crf' },
      standardize: true,
      dropout: 0.5,
    },
    trainer+: {
      optimizer: { type: 'fast_sgd', lr: 0.01, momentum: 0.9, grad_norm: 5.0 },
      learning_rate_scheduler: { type: 'inverse_time', decay: 0.05 },
      num_epochs: 100,
      patience: 15,
    },
  },

  edits:: [
    { type: 'case', rate: 0.1 },
    { type: 'accents', rate: 0.1 },
    { type: 'typos', rate: 0.05 },
    { type: 'hide', rate: 0 },  // in plain text alone
  ],

  // What the default `_at` configs add: the paper's adversary, on text that the others have edited.
  robust(alpha=0.05, embeddings=null, without=[])::
    local edits = [edit for edit in self.edits if !std.member(without, edit.type)];
    local paper = self.adversarial(alpha, embeddings=embeddings).trainer.callbacks[0];
    {
      edit_rates+:: {},  // A recipe may have its own, by the edit's type.
      local rates = self.edit_rates,
      local rated(edit) = if edit.type in rates then edit { rate: rates[edit.type] } else edit,
      trainer+: { callbacks: [paper { edits: std.map(rated, edits) }] },
    },

  // The paper's adversary alone.
  adversarial(alpha=0.05, perturbation='gradient', embeddings=null):: {
    trainer+: {
      callbacks: [{
        type: 'adversarial',
        alpha: alpha,
        gamma: 0.5,
        embeddings: embeddings,
        norm: 'joint',
        perturbation: { type: perturbation },
        share_dropout: null,
      }],
    },
  },
}
