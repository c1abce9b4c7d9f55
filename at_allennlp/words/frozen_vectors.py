"""Vectors of whole words, held so that a million can be mapped from a file and looked up there."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import repeat
from typing import NamedTuple

import numpy

LARGEST_INT8 = 127


def look_up(
    rows: Mapping[str, int], words: Sequence[str], missing: int, ignore_case: bool = False
) -> numpy.ndarray:
    """Each word's row in a trained table, whose entries are case-folded if `ignore_case`."""
    entries = map(str.casefold, words) if ignore_case else words
    return numpy.fromiter(map(rows.get, entries, repeat(missing)), numpy.int64, len(words))


def _hashes(words: Iterable[str]) -> numpy.ndarray:
    spellings = (word.encode("utf-8", "surrogatepass") for word in words)
    return numpy.frombuffer(b"".join(blake2b(s, digest_size=8).digest() for s in spellings), "<u8")


class FrozenVectors(NamedTuple):
    """The word with `hashes[i]` has the row `places[i]`, whose numbers count that row's step."""

    hashes: numpy.ndarray  # sorted
    places: numpy.ndarray
    rows: numpy.ndarray
    steps: numpy.ndarray

    @classmethod
    def exact(cls, words: Iterable[str], rows: numpy.ndarray) -> "FrozenVectors":
        """From a row for each word, as earlier releases stored them."""
        hashes, places = numpy.unique(_hashes(words), return_index=True)
        return cls(hashes, places, rows, numpy.ones(len(rows), numpy.float32))

    @classmethod
    def rounded(cls, entries: Iterable[tuple[str, numpy.ndarray]]) -> "FrozenVectors":
        """In 8 bits, with equal rows shared."""
        distinct: dict[tuple[float, bytes], int] = {}
        places: dict[str, int] = {}
        for word, vector in entries:
            step = float(numpy.abs(vector).max()) / LARGEST_INT8 or 1.0
            row = (vector / step).round().astype(numpy.int8).tobytes()
            places[word] = distinct.setdefault((step, row), len(distinct))
        steps, rows = zip(*distinct)
        table = numpy.frombuffer(b"".join(rows), numpy.int8).reshape(len(rows), -1)
        hashes, order = numpy.unique(_hashes(places), return_index=True)
        return cls(hashes, numpy.array([*places.values()])[order], table, numpy.array(steps, "f4"))

    def find(self, words: Sequence[str]) -> numpy.ndarray:
        """Each word's row, or else that of its lower case, or else -1."""
        wanted = _hashes([*words, *map(str.lower, words)]).reshape(2, -1)
        nearest = self.hashes.searchsorted(wanted).clip(max=len(self.hashes) - 1)
        written, lower = numpy.where(self.hashes[nearest] == wanted, self.places[nearest], -1)
        return numpy.where(written >= 0, written, lower)

    def vectors(self, rows: numpy.ndarray | slice) -> numpy.ndarray:
        return self.rows[rows] * self.steps[rows, None]
