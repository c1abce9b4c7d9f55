"""Sequence labelling with adversarial training, as an AllenNLP plugin."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from at_allennlp.tagger import TaggedSentence, TaggedSpan, Tagger, TagSequence

__all__ = ["TagSequence", "TaggedSentence", "TaggedSpan", "Tagger"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    importlib.import_module("at_allennlp.plugin")
    return getattr(importlib.import_module("at_allennlp.tagger"), name)


# AllenNLP loads a plugin by importing it. Other importers, such as the start-up hook, must not
# pay for torch, and may run where AllenNLP is not installed.
if "allennlp" in sys.modules:
    importlib.import_module("at_allennlp.plugin")
