"""Settings written `{small: ..., large: ...}`, which depend on the size of the training set."""

import logging
from typing import Any

from allennlp.common import Params
from allennlp.data import Vocabulary

logger = logging.getLogger(__name__)

# Holds one entry, "small" or "large", so that an archive rebuilds the model that was trained.
SIZE = "size_labels"
LARGE_FROM_WORDS = 60_000  # where the paper, too, divides its languages


def size_of(training_words: float) -> str:
    return "large" if training_words >= LARGE_FROM_WORDS else "small"


def record_size(vocab: Vocabulary, training_words: int) -> None:
    """A vocabulary from an earlier run keeps that run's size, so that its weights still fit."""
    if not vocab.get_vocab_size(SIZE):
        vocab.add_token_to_namespace(size_of(training_words), SIZE)
    logger.info("%d training words; using the %s settings.", training_words, _size(vocab))


def choose_by_size(params: Params, vocab: Vocabulary) -> None:
    params.params = for_size(params.params, _size(vocab))


def _size(vocab: Vocabulary) -> str:
    return "large" if "large" in vocab.get_token_to_index_vocabulary(SIZE) else "small"


def for_size(value: Any, size: str) -> Any:
    """A copy of a config, or of a part of one, with the values for that size."""
    if isinstance(value, list):
        return [for_size(item, size) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"small", "large"}:
        return for_size(value[size], size)
    return {key: for_size(item, size) for key, item in value.items()}
