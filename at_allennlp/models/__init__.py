"""The tagger and its metrics."""
