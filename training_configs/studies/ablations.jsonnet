// What each part adds. Every ablation is compared with the whole adversarial model.
local common = import 'common.libsonnet';
local recipes = import '../recipes.libsonnet';
local ablation(overrides) = { overrides: overrides, compare_with: 'adversarial' };
local without(edit) = ablation({ 'trainer.callbacks.0.edits': [e for e in recipes.edits if e != edit] });

{
  base: '../ud_at.jsonnet',
  datasets: common.ud(['et', 'ro', 'ta']),
  variants: common.baseline_and_adversarial {
    no_edits: ablation({ 'trainer.callbacks.0.edits': [] }),
    no_perturbation: ablation({ 'trainer.callbacks.0.alpha': 0 }),
    no_case_edits: without('case'),
    no_accent_edits: without('accents'),
    no_typography_edits: without('typography'),
    no_typos: without('typos'),
    no_hiding: without('hide'),
    no_recasing: ablation({ 'model.ignore_case': false, 'model.subword_vectors.recase': false }),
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
