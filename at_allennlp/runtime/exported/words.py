"""All of an exported model that depends on a word alone, and not on its neighbours."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import numpy
from more_itertools import constrained_batches

from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.sessions import Inputs
from at_allennlp.words.frozen_vectors import FrozenVectors, look_up
from at_allennlp.words.packing import Packing
from at_allennlp.words.pieces import (
    Pieces,
    Tokenize,
    open_tokenizer,
    split_as_written,
    split_recased,
)

COMMON_WORDS = "common_words.npy"  # the rows of the vocabulary's first words
WORDS_GRAPH = "words.onnx"

_CHARACTERS_PREPARED = 15_000  # It bounds the memory that words' pieces take.
_CHARACTERS_AT_ONCE = 3_000  # in the graph
_CHARACTERS_A_STEP_COSTS = 20  # The graph pays that however few words it has side by side.
_REMEMBERED_BYTES = 16_000_000  # 38,000 words or more at the default sizes

_Vectors = Callable[[Sequence[str]], numpy.ndarray]  # (words, size)


class RememberedRows:
    """Has the `common` rows of the first training words, and keeps the first that it makes."""

    def __init__(self, make: _Vectors, vocabulary: Sequence[str], common: numpy.ndarray) -> None:
        self._make = make
        height = len(common) + _REMEMBERED_BYTES // max(common[0].nbytes, 1)
        self._table = numpy.empty((height, common.shape[1]), common.dtype)
        self._table[: len(common)] = common
        self._places = dict(zip(vocabulary, range(len(common))))
        self._free_places = iter(range(len(common), height))  # It gives no two threads the same.

    def __call__(self, words: Sequence[str]) -> tuple[numpy.ndarray, numpy.ndarray]:
        """The distinct words' rows, (rows, size), and the place of each word among them."""
        places = look_up(self._places, words, missing=-1)
        missing = numpy.flatnonzero(places < 0).tolist()
        new: dict[str, int] = {}  # numbered on from the table's end, so that they come last
        places[missing] = [new.setdefault(words[i], len(self._table) + len(new)) for i in missing]
        used, places = numpy.unique(places, return_inverse=True)
        rows = self._table.take(used, axis=0, mode="clip")
        if new:
            rows[-len(new) :] = made = self._make(list(new))
            free = list(islice(self._free_places, len(new)))
            self._table[free] = made[: len(free)]
            self._places.update(zip(new, free))
        return rows, places


class RowMaker:
    """Works out words' rows, which the sentence LSTM reads, from their vectors and characters."""

    def __init__(self, members: Members, graph: Callable[[Inputs], numpy.ndarray]) -> None:
        self._graph = graph
        self._tables: list[_Vectors] = []
        if "word_table/settings.json" in members:
            self._tables.append(_TrainedVectors(members))
        if "pieces/settings.json" in members:
            self._tables.append(_PooledPieces(members))
        self._characters = _CharacterRows(members.get("characters.json", ()))

    def __call__(self, words: Sequence[str]) -> numpy.ndarray:
        order = Packing(list(map(len, words))).longest_first
        longest_first = [words[place] for place in order.tolist()]
        parts = constrained_batches(longest_first, _CHARACTERS_PREPARED, strict=False)
        return numpy.concatenate(list(map(self._rows, parts)))[order.argsort()]

    def _rows(self, words: Sequence[str]) -> numpy.ndarray:
        """For words that come longest first."""
        letters = Packing(list(map(len, words)))
        characters = self._characters("".join(words))
        vectors = [table(words) for table in self._tables]
        rows = []
        for group in letters.groups(_CHARACTERS_AT_ONCE, _CHARACTERS_A_STEP_COSTS):
            start, stop = group[0], group[-1] + 1
            inputs = {
                "characters": characters[letters.bounds[start] : letters.bounds[stop]],
                "lengths": letters.lengths[start:stop],
            }
            if vectors:
                inputs["vectors"] = numpy.hstack([each[start:stop] for each in vectors])
            rows.append(self._graph(inputs))
        return numpy.concatenate(rows)


def _numbered(entries: Sequence[str]) -> dict[str, int]:
    """Row 0 of a table is for what is not listed."""
    return {entry: row for row, entry in enumerate(entries, 1)}


class _CharacterRows:
    """By code point, which is ten times as fast as a dictionary."""

    def __init__(self, entries: Sequence[str]) -> None:
        rows = {ord(entry): row for entry, row in _numbered(entries).items() if len(entry) == 1}
        self._rows = numpy.zeros(max(rows, default=0) + 2, numpy.int64)  # The last is unlisted.
        self._rows[list(rows)] = list(rows.values())

    def __call__(self, text: str) -> numpy.ndarray:
        points = numpy.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        return self._rows.take(points, mode="clip")


class _TrainedVectors:
    """The word table: the training words' rows, and for other words a file's frozen vectors."""

    def __init__(self, members: Members) -> None:
        settings, self._table = members["word_table/settings.json"], members["word_table/rows.npy"]
        self._ignore_case, self._rows = settings["ignore_case"], _numbered(settings["words"])
        self._mean, self._scale = members.get("word_table/standardizer.npy", (0, 1))
        self._frozen: FrozenVectors | None = None
        if "word_table/standardizer.npy" in members:
            arrays = (members[f"word_table/frozen/{name}.npy"] for name in FrozenVectors._fields)
            self._frozen = FrozenVectors(*arrays)
        elif listed := settings.get("pretrained"):  # Format 1 has them at the table's end.
            self._frozen = FrozenVectors.exact(listed, self._table[-len(listed) :])

    def __call__(self, words: Sequence[str]) -> numpy.ndarray:
        rows = look_up(self._rows, words, missing=0, ignore_case=self._ignore_case)
        vectors = self._table[rows].astype(numpy.float32)
        if self._frozen:
            frozen = self._frozen.find(words)
            wanted = (rows == 0) & (frozen >= 0)
            vectors[wanted] = (self._frozen.vectors(frozen[wanted]) - self._mean) * self._scale
        return vectors


class _PooledPieces:
    """Subword vectors, from a table of pieces in 8 bits with a step for each row."""

    def __init__(self, members: Members) -> None:
        settings = members["pieces/settings.json"]
        self._pooling = settings["pooling"]
        self._split = split_recased if settings["recase"] else split_as_written
        self._table, self._steps = members["pieces/rows.npy"], members["pieces/steps.npy"]
        self._mean, self._scale = members["pieces/standardizer.npy"]
        # Each row's id in the tokenizer's whole vocabulary. Format 1 left some pieces out.
        ids = members.get("pieces/ids.npy", numpy.arange(len(self._table)))
        self._row_of = numpy.zeros(ids[-1] + 1, numpy.int32)
        self._row_of[ids] = numpy.arange(len(ids))
        self._tokenize = open_tokenizer(members, "pieces")
        if len(ids) <= ids[-1]:
            self._tokenize = partial(_with_whole_ids, self._tokenize, ids)

    def __call__(self, words: Sequence[str]) -> numpy.ndarray:
        pooled = self._split(self._tokenize, words).pooled(self._pooling, self._vectors)
        pooled -= self._mean
        pooled *= self._scale
        return pooled

    def _vectors(self, ids: numpy.ndarray) -> numpy.ndarray:
        rows = self._row_of[ids]
        return self._table.take(rows, axis=0) * self._steps[rows, None]


def _with_whole_ids(split: Tokenize, ids: numpy.ndarray, words: Sequence[str]) -> Pieces:
    """A tokenizer that lacks some pieces numbers the others anew."""
    rows, packing, unknown = split(words)
    return Pieces(ids[rows], packing, ids.item(unknown or 0))
