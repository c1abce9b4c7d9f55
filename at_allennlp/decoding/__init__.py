"""From a model's scores to tags, spans and lemmas, on plain arrays."""
