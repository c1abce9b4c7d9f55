// What the paper's perturbation alone does on WNUT-17, beside a second pass with no perturbation.
local entities = import 'entities.jsonnet';
local without_edits = { 'trainer.callbacks.0.edits': [] };

entities {
  datasets: { wnut17: entities.datasets.wnut17 },
  overrides: { 'model.span_margin': 0.75 },
  variants: {
    baseline: { overrides: { 'trainer.callbacks': [] } },
    two_passes: { overrides: without_edits { 'trainer.callbacks.0.alpha': 0 } },
    perturbation: { overrides: without_edits },
  },
  seeds: [1, 2, 3, 4, 5],
}
