"""Settings written `{small: ..., large: ...}`, which depend on the size of the training set."""

from typing import Any, TypeVar

from allennlp.common import Lazy, Params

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
