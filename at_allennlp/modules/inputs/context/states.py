"""Each sentence's states: read from the cache if they are there, and else from the encoder."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy
from more_itertools import constrained_batches, map_reduce
from tqdm import tqdm

from at_allennlp.modules.cache import KeptResults, key_of
from at_allennlp.runtime.context import Excerpt

logger = logging.getLogger(__name__)

_WORDS_AT_ONCE = 4_000  # It bounds memory, and what an interruption loses.

Encode = Callable[[Sequence[Excerpt]], list[numpy.ndarray]]


class States:
    """`identity` is all that the states depend on. `encode` is called only for new ones."""

    def __init__(self, identity: object, encode: Encode) -> None:
        self._kept = KeptResults("context_states", identity)
        self._encode = encode

    def of(self, excerpts: Sequence[Excerpt], keep: bool) -> list[numpy.ndarray]:
        """For each, (words, size) in half precision. `keep` adds the new ones to the cache."""
        found = {each: self._kept.get(key_of(each)) for each in excerpts}
        for part in _parts([each for each, value in found.items() if value is None]):
            found |= self._computed(part, keep)
        flat = (numpy.frombuffer(found[each] or b"", numpy.float16) for each in excerpts)
        return [row.reshape(each.end - each.start, -1) for each, row in zip(excerpts, flat)]

    def keep(self, excerpts: Sequence[Excerpt]) -> None:
        """Fill the cache, showing progress."""
        with self._kept.claimed(key_of([each.end for each in excerpts])):
            missing = [each for each in excerpts if key_of(each) not in self._kept]
            if not missing:
                return
            with tqdm(
                desc="Encoding",
                total=_count_words(missing),
                unit=" words",
                leave=False,
                disable=not sys.stderr.isatty(),
            ) as bar:
                for part in _parts(missing):
                    self._computed(part, keep=True)
                    bar.update(_count_words(part))
        logger.warning(
            "The encoder's states are kept for later runs in %s (%.0f MB). It is safe to delete.",
            self._kept.path,
            self._kept.path.stat().st_size / 1e6,
        )

    def _computed(self, excerpts: Sequence[Excerpt], keep: bool) -> dict[Excerpt, bytes]:
        values = {each: own.tobytes() for each, own in zip(excerpts, self._encode(excerpts))}
        if keep:
            self._kept.update({key_of(each): value for each, value in values.items()})
        return values


def _count_words(excerpts: Sequence[Excerpt]) -> int:
    return sum(each.end - each.start for each in excerpts)


def _parts(excerpts: Sequence[Excerpt]) -> Iterator[list[Excerpt]]:
    """Of bounded size, with each passage's sentences together."""
    by_passage = map_reduce(excerpts, lambda each: each.passage).values()
    parts = constrained_batches(by_passage, _WORDS_AT_ONCE, get_len=_count_words, strict=False)
    return (list(chain.from_iterable(part)) for part in parts)
