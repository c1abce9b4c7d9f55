"""Dealing sentences into lanes of like length, which an LSTM takes side by side.

With a lane for each sentence, the long ones would take many steps with few rows, or much padding.
"""

from bisect import bisect_right
from itertools import chain

import numpy

from at_allennlp.core.packing import Packing

_ENOUGH_LANES = 128  # More are no faster.


class Lanes:
    """`positions` lists a batch's words lane after lane, and `lengths` are those of the lanes.

    `links` has a number for the gap before each of those words, and for the end: 1 within a
    sentence, and 0 between two.
    """

    def __init__(self, sentences: Packing) -> None:
        dealt = _dealt(sentences)
        lanes = Packing(list(map(len, dealt)))
        order = numpy.fromiter(chain.from_iterable(dealt), numpy.int64)
        in_order = Packing(sentences.lengths[order])
        self.lengths = numpy.diff(in_order.bounds[lanes.bounds])
        self.positions = sentences.positions_of(order)
        self.links = numpy.ones(sentences.size + 1, numpy.float32)
        self.links[in_order.bounds] = 0


def _dealt(sentences: Packing) -> list[list[int]]:
    """Each lane in turn takes the longest sentences that it has room for."""
    waiting = sentences.longest_first[::-1].tolist()
    lengths = sentences.lengths[waiting].tolist()
    steps = max(lengths[-1], sentences.size // _ENOUGH_LANES)
    lanes = []
    while waiting:
        lane, room = [], steps
        while fitting := bisect_right(lengths, room):
            lane.append(waiting.pop(fitting - 1))
            room -= lengths.pop(fitting - 1)
        lanes.append(lane)
    return lanes
