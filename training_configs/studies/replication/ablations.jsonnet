// What each part of the model adds, under the paper's method alone.
local all = import '../ablations.jsonnet';
local common = import '../common.libsonnet';

local names = [
  'baseline', 'adversarial', 'no_characters', 'no_crf', 'no_standardizing', 'no_subword_vectors',
  'no_word_table', 'perturb_characters', 'perturb_words', 'random_noise',
];

all + common.method_alone + { variants: { [name]: all.variants[name] for name in names }, seeds: [1] }
