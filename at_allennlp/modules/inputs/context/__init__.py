"""Words' states in a frozen transformer, as an input to the tagger."""
