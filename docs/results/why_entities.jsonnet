// What the paper's perturbation alone does on WNUT-17.
local entities = import 'entities.jsonnet';

entities {
  datasets: { wnut17: entities.datasets.wnut17 },
  overrides: { 'model.span_margin': 0.75 },
  variants: {
    baseline: { overrides: { 'trainer.callbacks': [] } },
    perturbation: { overrides: { 'trainer.callbacks.0.edits': [] } },
  },
}
