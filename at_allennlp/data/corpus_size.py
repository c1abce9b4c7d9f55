"""Settings written `{small: ..., large: ...}`, which depend on the size of the training set."""

from typing import Any, TypeVar

from allennlp.common import Lazy, Params
from allennlp.data import Vocabulary

from at_allennlp.data.labels import record_of
from at_allennlp.decoding.record import SIZE

Part = TypeVar("Part")

LARGE_FROM_WORDS = 60_000  # where the paper, too, divides its languages


def size_of(training_words: float) -> str:
    return "large" if training_words >= LARGE_FROM_WORDS else "small"


def sized(recipe: Lazy[Part], size: str) -> Lazy[Part]:
    """The same recipe, with the values for that size."""
    params = recipe._params
    if isinstance(params, Params):  # It may be just a type's name.
        params = Params(for_size(params.params, size), params.history)
    return Lazy(recipe._constructor, params, recipe._constructor_extras)


def for_size(value: Any, size: str) -> Any:
    """A copy of a config, or of a part of one, with the values for that size."""
    if isinstance(value, list):
        return [for_size(item, size) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"small", "large"}:
        return for_size(value[size], size)
    return {key: for_size(item, size) for key, item in value.items()}


def record_size(vocab: Vocabulary, training_words: int) -> None:
    """For programs that train without a record: keeps the size in the vocabulary."""
    if not vocab.get_vocab_size(SIZE):
        vocab.add_token_to_namespace(size_of(training_words), SIZE)


def choose_by_size(params: Params, vocab: Vocabulary) -> None:
    """For programs that train without a record: takes the size from the vocabulary."""
    params.params = for_size(params.params, record_of(vocab).size)
