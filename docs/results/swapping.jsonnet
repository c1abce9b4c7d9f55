// What swapping entities adds, on the labelled words of plain_text.jsonnet.
local plain = import 'plain_text.jsonnet';
local recipes = import '../../training_configs/recipes.libsonnet';

{
  base: plain.base,
  datasets: { [name]: plain.datasets[name] { overrides: {} } for name in ['uner_da', 'uner_sr'] },
  variants: {
    no_swapping: { overrides: { 'trainer.callbacks.0.edits': [e for e in recipes.edits if e != 'swap'] } },
    adversarial: {},
  },
  baseline: 'no_swapping',
}
