"""Labels, lemma rules and a model's record, on plain Python and arrays."""
