"""Where each sequence lies when a batch is laid end to end, without padding."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Union

import numpy


class Packing:
    """The lengths of sequences (sentences of words, or words of characters) in one flat array."""

    def __init__(self, lengths: Union[Sequence[int], numpy.ndarray]) -> None:
        self.lengths = numpy.asarray(lengths, dtype=numpy.int64)
        self.bounds = numpy.zeros(len(self.lengths) + 1, dtype=numpy.int64)
        numpy.cumsum(self.lengths, out=self.bounds[1:])
        self.starts = self.bounds[:-1]
        self.size = int(self.bounds[-1])

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def owners(self) -> numpy.ndarray:
        """The sequence that each position belongs to."""
        return numpy.repeat(numpy.arange(len(self)), self.lengths)

    @property
    def longest_first(self) -> numpy.ndarray:
        """The sequences that are not empty, by falling length."""
        return numpy.argsort(-self.lengths, kind="stable")[: numpy.count_nonzero(self.lengths)]

    def split(self, flat: list) -> list[list]:
        bounds = self.bounds.tolist()
        return [flat[bounds[index] : bounds[index + 1]] for index in range(len(self))]

    def positions_of(self, sequences: numpy.ndarray) -> numpy.ndarray:
        """The positions of these sequences, end to end in their order."""
        lengths = self.lengths[sequences]
        shifts = (self.bounds[sequences + 1] - lengths.cumsum()).repeat(lengths)
        return numpy.arange(len(shifts)) + shifts

    def steps(self) -> list[numpy.ndarray]:
        """The positions of every sequence's first item, then of their second ones, and so on."""
        starts = self.starts[self.longest_first]
        running = len(self) - numpy.bincount(self.lengths).cumsum()[:-1]
        return [starts[:count] + step for step, count in enumerate(running.tolist())]

    def groups(self, padded_size: int, step_cost: float = numpy.inf) -> Iterator[numpy.ndarray]:
        """Sequences of like length, at most as many at a time as fit in `padded_size` when padded.

        A group ends sooner where its padding would outweigh the steps of another, each of which
        costs as much as `step_cost` items do.
        """
        waiting = self.longest_first
        while len(waiting):
            longest = self.lengths[waiting[0]]
            lengths = self.lengths[waiting[: max(padded_size // longest, 1)]]
            too_short = lengths[(longest - lengths).cumsum() > step_cost * longest]
            count = numpy.count_nonzero(lengths > too_short.max(initial=0))
            yield waiting[:count]
            waiting = waiting[count:]

    def in_groups(
        self,
        run: Callable[[numpy.ndarray, numpy.ndarray], numpy.ndarray],
        padded_size: int,
        map_with: Callable[..., Any] = map,
    ) -> numpy.ndarray:
        """A row for each position. `run` gives those of a group, from its positions and lengths."""
        groups = list(self.groups(padded_size))
        tasks = [(self.positions_of(group), self.lengths[group]) for group in groups]
        return self.in_order(groups, list(map_with(lambda task: run(*task), tasks)))

    def in_order(self, groups: list[numpy.ndarray], found: list[numpy.ndarray]) -> numpy.ndarray:
        """A row for each position, from the rows of each group's sequences."""
        rows = numpy.empty_like(found[0], shape=(self.size, *found[0].shape[1:]))
        for group, own in zip(groups, found, strict=True):
            rows[self.positions_of(group)] = own
        return rows


def softmax(scores: numpy.ndarray) -> numpy.ndarray:
    weights = numpy.exp(scores - scores.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
