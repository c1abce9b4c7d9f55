"""Sequence labelling with adversarial training, as an AllenNLP plugin."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from at_allennlp.decoding.results import (
        TaggedColumn,
        TaggedSentence,
        TaggedSpan,
        TagSequence,
        TextSentence,
        TextSpan,
    )
    from at_allennlp.tagger import Tagger

__version__ = "0.2.0"

__all__ = [
    "TagSequence",
    "TaggedColumn",
    "TaggedSentence",
    "TaggedSpan",
    "Tagger",
    "TextSentence",
    "TextSpan",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"Tagger": "tagger", "train": "commands.train"}.get(name, "decoding.results")
    return getattr(importlib.import_module(f"at_allennlp.{module}"), name)


# AllenNLP loads a plugin by importing it. Other importers, such as the start-up hook, must not
# pay for torch, and may run where AllenNLP is not installed.
if "allennlp" in sys.modules:
    importlib.import_module("at_allennlp.plugin")
