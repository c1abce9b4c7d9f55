"""Each sentence's states: read from the cache if they are there, and else from the encoder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy
from more_itertools import constrained_batches, map_reduce
from tqdm import tqdm

from at_allennlp.modules.cache import WORDS_AT_ONCE, CachedResults
from at_allennlp.runtime.context import Excerpt

logger = logging.getLogger(__name__)

Encode = Callable[[Sequence[Excerpt]], list[numpy.ndarray]]


class States:
    """`identity` is all that the states depend on. `encode` is called only for new ones."""

    def __init__(self, identity: object, encode: Encode) -> None:
        self._cache = CachedResults("context_states", identity)
        self._encode = encode

    def of(self, excerpts: Sequence[Excerpt], save: bool) -> list[numpy.ndarray]:
        """For each, (words, size) in half precision. `save` adds the new ones to the cache."""
        values = self._cache.values_of(excerpts, self._computed, save)
        flat = (numpy.frombuffer(value, numpy.float16) for value in values)
        return [row.reshape(each.end - each.start, -1) for each, row in zip(excerpts, flat)]

    def fill_cache(self, excerpts: Sequence[Excerpt]) -> None:
        with self._cache.claimed([each.end for each in excerpts]):
            missing = [each for each in excerpts if each not in self._cache]
            if not missing:
                return
            words = _count_words(missing)
            with tqdm(
                desc="Encoding", total=words, unit=" words", leave=False, disable=None
            ) as bar:
                for part in _parts(missing):
                    self._cache.values_of(part, self._computed)
                    bar.update(_count_words(part))
        logger.warning(
            "The encoder's states are kept for later runs in %s (%.0f MB). It is safe to delete.",
            self._cache.path,
            self._cache.path.stat().st_size / 1e6,
        )

    def _computed(self, excerpts: list[Excerpt]) -> list[bytes]:
        states: dict[Excerpt, numpy.ndarray] = {}
        for part in _parts(excerpts):
            states.update(zip(part, self._encode(part)))
        return [states[each].tobytes() for each in excerpts]


def _count_words(excerpts: Sequence[Excerpt]) -> int:
    return sum(each.end - each.start for each in excerpts)


def _parts(excerpts: Sequence[Excerpt]) -> Iterator[list[Excerpt]]:
    """Of bounded size, with each passage's sentences together."""
    by_passage = map_reduce(excerpts, lambda each: each.passage).values()
    parts = constrained_batches(by_passage, WORDS_AT_ONCE, get_len=_count_words, strict=False)
    return (list(chain.from_iterable(part)) for part in parts)
