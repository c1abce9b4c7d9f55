"""CoNLL-U and its relatives."""
