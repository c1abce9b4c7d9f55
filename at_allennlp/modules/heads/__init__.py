"""The parts that each turn the encoder's states into one column."""

from at_allennlp.modules.heads import categorical, lemmas, tags, trees  # noqa: F401 (registering)
from at_allennlp.modules.heads.collection import Heads
from at_allennlp.modules.heads.head import Head

__all__ = ["Head", "Heads"]
