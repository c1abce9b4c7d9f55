"""Dealing sentences into lanes of like length, which an LSTM takes side by side.

With a lane for each sentence, the long ones would take many steps with few rows, or much padding.
"""

from bisect import bisect_right

import numpy

from at_allennlp.words.packing import Packing

_ENOUGH_LANES = 256  # More are no faster.


class Lanes:
    """`positions` lists a batch's words lane after lane, and `lengths` are those of the lanes.

    `links` has a number for the gap before each of those words, and for the end: 1 within a
    sentence, and 0 between two.
    """

    def __init__(self, sentences: Packing) -> None:
        order, self.lengths = _dealt(sentences)
        self.positions = sentences.positions_of(order)
        self.links = numpy.ones(sentences.size + 1, numpy.float32)
        self.links[Packing(sentences.lengths[order]).bounds] = 0

    def cells(self) -> numpy.ndarray:
        """Each word's place in a flattened grid of (steps, lanes)."""
        lanes, cells = Packing(self.lengths), numpy.empty_like(self.positions)
        steps = numpy.arange(lanes.size) - lanes.starts[lanes.owners]
        cells[self.positions] = steps * len(lanes) + lanes.owners
        return cells


def _dealt(sentences: Packing) -> tuple[numpy.ndarray, numpy.ndarray]:
    """The sentences lane after lane, and the lanes' lengths.

    Each lane in turn takes the longest sentences that it has room for.
    """
    waiting = sentences.longest_first[::-1].tolist()
    lengths = sentences.lengths[waiting].tolist()
    steps = max(lengths[-1], sentences.size // _ENOUGH_LANES)
    order, lane_lengths = [], []
    while waiting:
        room = steps
        while fitting := bisect_right(lengths, room):
            order.append(waiting.pop(fitting - 1))
            room -= lengths.pop(fitting - 1)
        lane_lengths.append(steps - room)
    return numpy.array(order, numpy.int64), numpy.array(lane_lengths, numpy.int64)
