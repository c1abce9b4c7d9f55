"""All of an exported model that depends on a word alone, and not on its neighbours."""

import mmap
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count, islice, repeat
from typing import Any

import numpy

from at_allennlp.runtime.cores import shared_out
from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.sessions import Inputs, Session
from at_allennlp.words.packing import Packing
from at_allennlp.words.pieces import (
    Pieces,
    Splitter,
    split_as_written,
    split_by_sentencepiece,
    split_recased,
    splitter_of,
)

COMMON_WORDS = "common_words.npy"  # the rows of the vocabulary's first words
WORDS_GRAPH = "words.onnx"
VECTORS_GRAPH = "vectors.onnx"  # for vectors that the words' graph does not read
NARROWING_GRAPH = "narrowing.onnx"  # for rows that are kept with fewer columns

_CHARACTERS_PREPARED = 15_000  # It bounds the memory that words' pieces take.
_CHARACTERS_AT_ONCE = 3_000  # in the graph
_CHARACTERS_A_STEP_COSTS = 20  # The graph pays that however few words it has side by side.
# Of longer words, about one in 5,000 is commonest in capitals, which take longest to split.
_LONGEST_ACRONYM = 6
_REMEMBERED_BYTES = 16_000_000  # 38,000 words or more at the default sizes

Spell = Callable[[Sequence[str]], list[str]]


class ExportedWords:
    """Gives each word its row, which the sentence LSTM reads.

    It has the common training words' rows, and remembers those of the first others that it meets.
    `spell` gives words as the model is to see them, and leaves the training words as they are.
    """

    def __init__(self, members: Members, sentencepiece: Callable[[], Any], spell: Spell) -> None:
        self._row_maker, common = RowMaker(members, sentencepiece), members[COMMON_WORDS]
        self._spell = spell
        height = len(common) + _REMEMBERED_BYTES // common[0].nbytes
        # NumPy would ask for huge pages, each of which can stall a virtual machine for some ms.
        memory = mmap.mmap(-1, height * common[0].nbytes, access=mmap.ACCESS_COPY)
        self._table = numpy.ndarray((height, common.shape[1]), common.dtype, memory)
        self._table[: len(common)] = common
        self._places = dict(zip(members["vocabulary.json"], range(len(common))))
        self._free_places = iter(range(len(common), height))  # It gives no two threads the same.

    def __call__(self, words: Sequence[str]) -> tuple[numpy.ndarray, numpy.ndarray]:
        """The distinct words' rows, (rows, size), and the place of each word among them."""
        places = numpy.fromiter(map(self._places.get, words, repeat(-1)), numpy.int64, len(words))
        missing = numpy.flatnonzero(places < 0).tolist()
        new: dict[str, int] = defaultdict(count(len(self._table)).__next__)
        places[missing] = [new[words[index]] for index in missing]
        used, places = numpy.unique(places, return_inverse=True)
        rows = self._table.take(used, axis=0, mode="clip")  # The new words come last.
        if new:
            rows[-len(new) :] = made = self._row_maker(self._spell(list(new)))
            free = list(islice(self._free_places, len(new)))
            self._table[free] = made[: len(free)]
            self._places.update(zip(new, free))
        return rows, places


class RowMaker:
    """Works words' rows out from their vectors and characters."""

    def __init__(self, members: Members, sentencepiece: Callable[[], Any]) -> None:
        self._graph = Session(members[WORDS_GRAPH])
        self._tables: list[Any] = []
        if "word_table/settings.json" in members:
            self._tables.append(_TrainedRows(members))
        if "pieces/settings.json" in members:
            self._tables.append(_PooledPieces(members, sentencepiece))
        are_apart = self._tables and not self._graph.reads("vectors")
        self._vectors_graph = Session(members[VECTORS_GRAPH]) if are_apart else None
        narrowing = members.get(NARROWING_GRAPH)
        self._narrowing = Session(narrowing) if narrowing else None
        listed = members.get("characters.json")
        self._characters = _CharacterRows(listed) if listed else None

    def __call__(self, words: Sequence[str]) -> numpy.ndarray:
        letters = Packing(list(map(len, words)))
        order = letters.longest_first
        part_numbers = letters.lengths[order].cumsum() // _CHARACTERS_PREPARED
        cuts = numpy.flatnonzero(numpy.diff(part_numbers)) + 1
        parts = ([words[i] for i in part.tolist()] for part in numpy.split(order, cuts))
        rows = numpy.concatenate(list(map(self._rows, parts)))[order.argsort()]
        return rows if self._narrowing is None else self._narrowing({"rows": rows})

    def _rows(self, words: list[str]) -> numpy.ndarray:
        """For words that come longest first."""
        if self._vectors_graph is None:
            return numpy.concatenate(self._begin(words, self._vectors(words))())
        # Other cores read the characters, while this one splits the words into pieces.
        later_columns = self._begin(words, {})
        first_columns = self._vectors_graph(self._vectors(words))
        return numpy.hstack([first_columns, numpy.concatenate(later_columns())])

    def _vectors(self, words: list[str]) -> Inputs:
        vectors = [table(words) for table in self._tables]
        return {"vectors": numpy.hstack(vectors)} if vectors else {}

    def _begin(self, words: list[str], by_word: Inputs) -> Callable[[], list[numpy.ndarray]]:
        """The words' graph, on groups of like length."""
        letters = Packing(list(map(len, words)))
        characters = self._characters("".join(words)) if self._characters else None

        def inputs(group: numpy.ndarray) -> Inputs:
            start, stop = group[0], group[-1] + 1
            found = {name: values[start:stop] for name, values in by_word.items()}
            if characters is not None:
                found["characters"] = characters[letters.bounds[start] : letters.bounds[stop]]
                found["lengths"] = letters.lengths[start:stop]
            return found

        groups = letters.groups(_CHARACTERS_AT_ONCE, _CHARACTERS_A_STEP_COSTS)
        return shared_out(self._graph, map(inputs, groups))


def _numbered(entries: Sequence[str]) -> dict[str, int]:
    """Row 0 of a table is for what is not listed."""
    return dict(zip(entries, range(1, len(entries) + 1)))


class _CharacterRows:
    """By code point, which is ten times as fast as a dictionary."""

    def __init__(self, entries: Sequence[str]) -> None:
        rows = {ord(entry): row for entry, row in _numbered(entries).items() if len(entry) == 1}
        self._rows = numpy.zeros(max(rows, default=0) + 2, numpy.int64)  # The last is unlisted.
        self._rows[list(rows)] = list(rows.values())

    def __call__(self, text: str) -> numpy.ndarray:
        points = numpy.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        return self._rows.take(points, mode="clip")


class _TrainedRows:
    """The word table: the training words' rows, and then those of a file of vectors."""

    def __init__(self, members: Members) -> None:
        settings, self._table = members["word_table/settings.json"], members["word_table/rows.npy"]
        self._ignore_case, self._rows = settings["ignore_case"], _numbered(settings["words"])
        first = len(self._rows) + 1
        self._pretrained = {word: row for row, word in enumerate(settings["pretrained"], first)}

    def __call__(self, words: list[str]) -> numpy.ndarray:
        entries = map(str.casefold, words) if self._ignore_case else words
        rows = numpy.fromiter(map(self._rows.get, entries, repeat(0)), numpy.int64)
        for place in numpy.flatnonzero(rows == 0).tolist() if self._pretrained else []:
            word = words[place]
            rows[place] = self._pretrained.get(word) or self._pretrained.get(word.lower(), 0)
        return self._table[rows].astype(numpy.float32)


class _PooledPieces:
    """Subword vectors, from those rows of the table of pieces that the export kept."""

    def __init__(self, members: Members, sentencepiece: Callable[[], Any]) -> None:
        settings = members["pieces/settings.json"]
        self._pooling = settings["pooling"]
        recased = partial(split_recased, longest_acronym=_LONGEST_ACRONYM)
        self._split: Any = recased if settings["recase"] else split_as_written
        self._table, self._steps = members["pieces/rows.npy"], members["pieces/steps.npy"]
        self._mean, self._scale = members["pieces/standardizer.npy"]
        ids = members["pieces/ids.npy"]  # of each row, in the whole vocabulary
        self._row_of = numpy.zeros(ids[-1] + 1, numpy.int32)
        self._row_of[ids] = numpy.arange(len(ids))
        self._splitter = _open_splitter(members, sentencepiece)

    def __call__(self, words: list[str]) -> numpy.ndarray:
        pooled = self._split(self._splitter, words).pooled(self._pooling, self._vectors)
        pooled -= self._mean
        pooled *= self._scale
        return pooled

    def _vectors(self, ids: numpy.ndarray) -> numpy.ndarray:
        rows = self._row_of[ids]
        vectors = self._table.take(rows, axis=0).astype(numpy.float32)
        vectors *= self._steps[rows, None]
        return vectors


def _open_splitter(members: Members, sentencepiece: Callable[[], Any]) -> Splitter:
    if "pieces/tokenizer.model" in members:
        from tokenizers import Tokenizer

        return splitter_of(Tokenizer.from_buffer(members["pieces/tokenizer.model"]))

    ids = members["pieces/ids.npy"]  # Holding `members` would keep all of the file in memory.

    def split(words: Sequence[str]) -> Pieces:
        rows, packing, unknown = split_by_sentencepiece(sentencepiece(), words)
        return Pieces(ids[rows], packing, ids[unknown])

    return split
