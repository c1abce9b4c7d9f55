"""From words to their states in a frozen encoder: passages, pieces and windows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy

from at_allennlp.formats.passages import WordsInPassage
from at_allennlp.words.pieces import Pieces, has_no_case, usually_cased
from at_allennlp.words.spelling import normalize

Texts = Sequence[Sequence[str]]
Respell = Callable[[Sequence[str]], Sequence[str]]

_MARGIN = 1 / 8  # of a window: what its neighbour sees better is only there as context


class Passage(NamedTuple):
    """What the encoder reads at once. With `recase`, it reads each word in its usual casing."""

    words: tuple[str, ...]
    recase: bool = False


class Excerpt(NamedTuple):
    """A sentence, as words `start` to `end` of a passage."""

    passage: Passage
    start: int
    end: int


def excerpts_of(texts: Texts, respell: Respell, neighbours: bool, recase: bool) -> list[Excerpt]:
    passages: dict[int, Passage] = {}
    excerpts = []
    for words in texts:
        around, start = words, 0
        if neighbours and isinstance(words, WordsInPassage):
            around, start = words.passage, words.start
        if id(around) not in passages:
            spelled = tuple(respell(list(map(normalize, around))))
            passages[id(around)] = Passage(spelled, recase and has_no_case(spelled))
        excerpts.append(Excerpt(passages[id(around)], start, start + len(words)))
    return excerpts


def windows_of(pieces: int, width: int) -> Iterator[tuple[slice, slice]]:
    """The pieces that each window reads, and the part of the window whose states are used."""
    margin, first = int(width * _MARGIN), 0
    while first < pieces:
        start = max(min(first - margin, pieces - width), 0)
        end = min(start + width, pieces)
        last = pieces if end == pieces else end - margin
        yield slice(start, end), slice(first - start, last - start)
        first = last


class Encoder(ABC):
    """The lower layers of a transformer. A word's state is the mean of its pieces'."""

    width: int  # the most pieces in a window, without the special ones around them

    @abstractmethod
    def split(self, words: Sequence[str]) -> Pieces: ...

    @abstractmethod
    def read(self, windows: list[numpy.ndarray]) -> Iterator[numpy.ndarray]:
        """For each window of ids, in order: (pieces, size)."""

    def states(self, excerpts: Sequence[Excerpt]) -> list[numpy.ndarray]:
        """For each, (words, size) in half precision. A passage is read once."""
        passages = list(dict.fromkeys(each.passage for each in excerpts))
        pieces = list(map(self._pieces, passages))
        windows = [list(windows_of(len(each.ids), self.width)) for each in pieces]
        read = self.read([each.ids[part] for each, own in zip(pieces, windows) for part, _ in own])
        states = {}
        for passage, (_, words, _), own in zip(passages, pieces, windows):
            flat = numpy.concatenate([next(read)[used] for _, used in own])
            means = numpy.add.reduceat(flat, words.starts) / words.lengths[:, None].astype("f4")
            states[passage] = means.astype(numpy.float16)
        return [states[passage][start:end] for passage, start, end in excerpts]

    def _pieces(self, passage: Passage) -> Pieces:
        words, recase = passage
        return self.split(usually_cased(words, self.split) if recase else words)
