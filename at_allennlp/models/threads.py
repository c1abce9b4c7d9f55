"""A name that is on its way out."""

# ruff: noqa: F401
from at_allennlp.models.sequence_tagger import best_threading
