"""What labels each word had in training."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple, Optional

import numpy

from at_allennlp.words.packing import Packing

# Words are told apart by how often they were seen, in powers of two.
LEVELS = 8


class Hints(NamedTuple):
    """A row for each label that each word was seen with."""

    places: numpy.ndarray  # in the flattened (words, labels) scores
    levels: numpy.ndarray
    values: numpy.ndarray  # (rows, 2): whether it was seen at all, and its share


class LabelCounts:
    """`entries` are a lower-case word, a label's id and a count. `labels` is the number of ids."""

    def __init__(self, entries: Sequence[tuple[str, int, int]], labels: int) -> None:
        self.entries, self._label_count = entries, labels
        words = [word for word, _, _ in entries]
        ids = numpy.array([label for _, label, _ in entries], numpy.int64)
        counts = numpy.array([count for _, _, count in entries], numpy.float32)
        # Row 0 is for unseen words.
        self._rows = {word: row for row, word in enumerate(dict.fromkeys(words), 1)}
        rows = numpy.array([self._rows[word] for word in words], numpy.int64)
        order = numpy.lexsort((ids, rows))
        self._labels, self._counts = ids[order], counts[order]
        self._packing = Packing(numpy.bincount(rows, minlength=1))

    def hints(self, words: Sequence[str], left_out: Optional[numpy.ndarray] = None) -> Hints:
        """`left_out` has each word's own label, if its occurrence is among the counts."""
        rows = numpy.fromiter(map(self._rows.get, map(str.lower, words), repeat(0)), numpy.int64)
        owners = Packing(self._packing.lengths[rows]).owners
        found = self._packing.positions_of(rows)
        labels, counts = self._labels[found], self._counts[found]
        if left_out is not None:
            counts = counts - (left_out[owners] == labels)
        totals = numpy.bincount(owners, counts)[owners].astype(numpy.float32)
        levels = numpy.frexp(totals)[1].clip(max=LEVELS - 1).astype(numpy.int64)
        values = numpy.stack([counts.clip(max=1), counts / totals.clip(min=1)], axis=1)
        return Hints(owners * self._label_count + labels, levels, values)
