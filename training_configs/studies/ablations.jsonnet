// What each part adds. Every ablation is compared with the whole adversarial model.
local common = import 'common.libsonnet';
local ablation(overrides) = { overrides: overrides, compare_with: 'adversarial' };

{
  base: '../ud_at.jsonnet',
  datasets: common.ud(['et', 'ro', 'ta']),
  variants: common.baseline_and_adversarial {
    no_characters: ablation({ 'model.character_encoder': null }),
    no_word_table: ablation({ 'model.word_embedding': null }),
    no_subword_vectors: ablation({ 'model.subword_vectors': null }),
    no_crf: ablation({ 'model.decoder': { type: 'softmax' } }),
    no_standardizing: ablation({ 'model.standardize': false }),
    perturb_words: ablation({ 'trainer.callbacks.0.embeddings': ['words'] }),
    perturb_characters: ablation({ 'trainer.callbacks.0.embeddings': ['characters'] }),
    random_noise: ablation({ 'trainer.callbacks.0.perturbation': { type: 'random' } }),
  },
  seeds: [1, 2, 3],
}
