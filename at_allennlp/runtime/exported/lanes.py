"""Dealing sentences into lanes of like length, which an LSTM takes side by side.

With a lane for each sentence, the long ones would take many steps with few rows, or much padding.
"""

import heapq
from itertools import chain

import numpy

from at_allennlp.core.packing import Packing

_MOST_LANES = 128  # More are no faster.


class Lanes:
    """`positions` lists a batch's words lane after lane, and `lengths` are those of the lanes.

    `links` has a number for the gap before each of those words, and for the end: 1 within a
    sentence, and 0 between two.
    """

    def __init__(self, sentences: Packing) -> None:
        lengths = sentences.lengths.tolist()
        count = min(sentences.size // max(lengths), _MOST_LANES)
        lanes: list[tuple[int, list[int]]] = [(0, []) for _ in range(count)]
        for sentence in sentences.longest_first.tolist():
            total, members = lanes[0]  # the shortest
            members.append(sentence)
            heapq.heapreplace(lanes, (total + lengths[sentence], members))
        order = numpy.fromiter(chain.from_iterable(members for _, members in lanes), numpy.int64)
        self.lengths = numpy.array([total for total, _ in lanes], numpy.int64)
        self.positions = sentences.positions_of(order)
        self.links = numpy.ones(sentences.size + 1, numpy.float32)
        self.links[Packing(sentences.lengths[order]).bounds] = 0
