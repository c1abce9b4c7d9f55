"""All of an exported model that depends on a word alone, and not on its neighbours."""

from collections.abc import Sequence
from concurrent.futures import Future
from itertools import repeat
from typing import Any

import numpy

from at_allennlp.core.packing import Packing
from at_allennlp.core.pieces import Pieces, Splitter, split_as_written, split_recased, splitter_of
from at_allennlp.runtime.cores import shared_out
from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.sessions import Session

_CHARACTERS_AT_ONCE = 4_000
# The first ones met, among which are the common ones. Each takes 2 kB at the default size.
_REMEMBERED_WORDS = 16_000


class ExportedWords:
    """Gives each word what it adds to the gates of the sentence LSTM's first layer."""

    def __init__(self, members: Members, sentencepiece: Future[Any]) -> None:
        self._graph = Session(members["words.onnx"])
        self._tables: list[Any] = []
        if "word_table/settings.json" in members:
            self._tables.append(_TrainedRows(members))
        if "pieces/settings.json" in members:
            self._tables.append(_PooledPieces(members, sentencepiece))
        self._characters = _numbered(members.get("characters.json", []))
        self._remembered: dict[str, numpy.ndarray] = {}

    def __call__(self, words: Sequence[str]) -> numpy.ndarray:
        """(words, size), for distinct words."""
        new = [word for word in words if word not in self._remembered]
        lengths = Packing(list(map(len, new)))
        groups = [[new[i] for i in group.tolist()] for group in lengths.groups(_CHARACTERS_AT_ONCE)]
        found: dict[str, numpy.ndarray] = {}
        for group, rows in zip(groups, shared_out(self._graph, map(self._inputs, groups))()):
            found.update(zip(group, rows))
            if len(self._remembered) < _REMEMBERED_WORDS:
                self._remembered.update(zip(group, rows))
        vectors = [found[word] if word in found else self._remembered[word] for word in words]
        return numpy.array(vectors)

    def _inputs(self, words: list[str]) -> dict[str, numpy.ndarray]:
        inputs = {}
        if self._tables:
            inputs["vectors"] = numpy.hstack([table(words) for table in self._tables])
        if self._characters:
            inputs["characters"] = _look_up("".join(words), self._characters)
            inputs["lengths"] = numpy.fromiter(map(len, words), numpy.int64)
        return inputs


def _numbered(entries: Sequence[str]) -> dict[str, int]:
    """Row 0 of a table is for what is not listed."""
    return dict(zip(entries, range(1, len(entries) + 1)))


def _look_up(entries: Sequence[str], rows: dict[str, int]) -> numpy.ndarray:
    return numpy.fromiter(map(rows.get, entries, repeat(0)), numpy.int64)


class _TrainedRows:
    """The word table: the training words' rows, and then those of a file of vectors."""

    def __init__(self, members: Members) -> None:
        settings, self._table = members["word_table/settings.json"], members["word_table/rows.npy"]
        self._ignore_case, self._rows = settings["ignore_case"], _numbered(settings["words"])
        first = len(self._rows) + 1
        self._pretrained = {word: row for row, word in enumerate(settings["pretrained"], first)}

    def __call__(self, words: list[str]) -> numpy.ndarray:
        rows = _look_up(list(map(str.casefold, words)) if self._ignore_case else words, self._rows)
        for place in numpy.flatnonzero(rows == 0).tolist() if self._pretrained else []:
            word = words[place]
            rows[place] = self._pretrained.get(word) or self._pretrained.get(word.lower(), 0)
        return self._table[rows].astype(numpy.float32)


class _PooledPieces:
    """Subword vectors, from those rows of the table of pieces that the export kept."""

    def __init__(self, members: Members, sentencepiece: Future[Any]) -> None:
        settings = members["pieces/settings.json"]
        self._pooling = settings["pooling"]
        self._split = split_recased if settings["recase"] else split_as_written
        self._table, self._steps = members["pieces/rows.npy"], members["pieces/steps.npy"]
        self._mean, self._scale = members["pieces/standardizer.npy"]
        self._ids = members["pieces/ids.npy"]  # of each row, in the whole vocabulary
        self._row_of = numpy.zeros(self._ids[-1] + 1, numpy.int32)
        self._row_of[self._ids] = numpy.arange(len(self._ids))
        self._splitter = self._open_splitter(members, sentencepiece)

    def _open_splitter(self, members: Members, sentencepiece: Future[Any]) -> Splitter:
        if "pieces/tokenizer.model" in members:
            from tokenizers import Tokenizer

            return splitter_of(Tokenizer.from_buffer(members["pieces/tokenizer.model"]))

        def split(words: Sequence[str]) -> Pieces:
            rows = Pieces.of(sentencepiece.result().encode(list(words), num_threads=1))
            return rows._replace(ids=self._ids[rows.ids])

        return split

    def __call__(self, words: list[str]) -> numpy.ndarray:
        pooled = self._split(self._splitter, words).pooled(self._pooling, self._vectors)
        return (pooled - self._mean) * self._scale

    def _vectors(self, ids: numpy.ndarray) -> numpy.ndarray:
        rows = self._row_of[ids]
        return self._table[rows] * self._steps[rows, None]
