"""Settings written `{small: ..., large: ...}`, which depend on the size of the training set."""

import logging
from typing import Any

from allennlp.common import Params
from allennlp.data import Vocabulary

logger = logging.getLogger(__name__)

# Holds one entry, "small" or "large", so that an archive rebuilds the model that was trained.
SIZE = "size_labels"
LARGE_FROM_WORDS = 60_000  # where the paper, too, divides its languages


def record_size(vocab: Vocabulary, training_words: int) -> None:
    """A vocabulary from an earlier run keeps that run's size, so that its weights still fit."""
    if not vocab.get_vocab_size(SIZE):
        size = "large" if training_words >= LARGE_FROM_WORDS else "small"
        vocab.add_token_to_namespace(size, SIZE)
    logger.info("%d training words; using the %s settings.", training_words, _size(vocab))


def choose_by_size(params: Params, vocab: Vocabulary) -> None:
    params.params = _chosen(params.params, _size(vocab))


def _size(vocab: Vocabulary) -> str:
    return "large" if "large" in vocab.get_token_to_index_vocabulary(SIZE) else "small"


def _chosen(value: Any, size: str) -> Any:
    if isinstance(value, list):
        return [_chosen(item, size) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"small", "large"}:
        return _chosen(value[size], size)
    return {key: _chosen(item, size) for key, item in value.items()}
