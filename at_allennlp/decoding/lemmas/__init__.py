"""The candidates for a lemma, and choosing among them."""
