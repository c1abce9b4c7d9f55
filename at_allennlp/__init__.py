"""Sequence labelling with adversarial training, as an AllenNLP plugin."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

import at_allennlp.moved  # noqa: F401

if TYPE_CHECKING:
    from at_allennlp.core.results import (
        TaggedColumn,
        TaggedSentence,
        TaggedSpan,
        TagSequence,
        TextSentence,
        TextSpan,
    )
    from at_allennlp.runtime.tagger import Tagger

__all__ = [
    "TagSequence",
    "TaggedColumn",
    "TaggedSentence",
    "TaggedSpan",
    "Tagger",
    "TextSentence",
    "TextSpan",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("at_allennlp.runtime.tagger"), name)


# AllenNLP loads a plugin by importing it. Other importers, such as the start-up hook, must not
# pay for torch, and may run where AllenNLP is not installed.
if "allennlp" in sys.modules:
    importlib.import_module("at_allennlp.plugin")
