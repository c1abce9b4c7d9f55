"""An export, as what a `Tagger` tags with: words' rows, the sentence LSTM, and the heads."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy
from more_itertools import constrained_batches, split_when

from at_allennlp.decoding.labels import Tags
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.formats.options import ReadOptions, TextSplitter
from at_allennlp.runtime.exported.container import MANIFEST, Members, open_members
from at_allennlp.runtime.exported.encoder import CONTEXT_SETTINGS, ExportedContext
from at_allennlp.runtime.exported.format_1 import SentenceGraphs, WordGraphs
from at_allennlp.runtime.exported.heads import Encoded, open_head
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.runtime.exported.words import COMMON_WORDS, WORDS_GRAPH, RememberedRows, RowMaker
from at_allennlp.runtime.splitter import FOLDER, Splitter
from at_allennlp.runtime.threads import in_parallel, thread_count
from at_allennlp.words.casing import casing_rows
from at_allennlp.words.marks import TrainedMarks
from at_allennlp.words.packing import Packing
from at_allennlp.words.spelling import normalize, normalize_all

Texts = Sequence[Sequence[str]]

SENTENCES_GRAPH = "sentences.onnx"
CASINGS = "casings.npy"  # the end of the LSTM's input, for each casing of a sentence

_BATCH_WORDS = 12_000
_WORTH_A_THREAD = 500  # words
_MOST_SHARES = 4  # of one batch. More threads would only wait for Python's lock.
_CONTEXTUAL_BATCH_WORDS = 500
_WORDS_AT_ONCE = 2_000  # in the LSTM, padding included
_WORDS_A_STEP_COSTS = 8  # The graph pays that however few sentences it has side by side.


class _Embedded(NamedTuple):
    """A batch, with its words as the model sees them. Word `i` reads `table[rows[i]]`."""

    texts: Texts
    words: list[str]
    table: numpy.ndarray
    rows: numpy.ndarray
    casings: numpy.ndarray  # for each word, its row of `CASINGS`


def open_export(path: Path) -> "ExportedNetwork":
    with open_members(path) as members:
        return ExportedNetwork(members)


class ExportedNetwork:
    """Runs an export's graphs. `manifest` also says how the model was trained and scored."""

    def __init__(self, members: Members) -> None:
        self.manifest = manifest = members[MANIFEST]
        self.record = ModelRecord.from_json(manifest["record"])
        self.read_options, self.read_file = ReadOptions(**manifest["reader"]), None
        self.has_own_reader: bool = manifest["has_own_reader"]
        self.language = self.read_options.language
        self._context = ExportedContext(members) if CONTEXT_SETTINGS in members else None
        self.reads_neighbours = self._context is not None and self._context.reads_neighbours
        self.is_exported, self.is_contextual = True, self._context is not None

        vocabulary = members["vocabulary.json"]
        self._training_words = known = frozenset(vocabulary)
        # Not `self.has_seen`: that cycle would keep a dropped network in memory.
        self._marks = TrainedMarks(self.record.marks, lambda word: normalize(word) in known)
        is_format_1 = manifest["format_version"] == 1
        words_graph = WordGraphs(members) if is_format_1 else Session(members[WORDS_GRAPH])
        self._rows = RememberedRows(
            RowMaker(members, words_graph), vocabulary, members[COMMON_WORDS]
        )
        self._casings = members.get(CASINGS)
        self._lstm = SentenceGraphs(members) if is_format_1 else Session(members[SENTENCES_GRAPH])
        self._heads = {column.name: open_head(column, members) for column in self.record.columns}
        self.labels = self._heads[self.record.columns[0].name].label_names
        own = {n.removeprefix(FOLDER): members[n] for n in members if n.startswith(FOLDER)}
        self.splitter: TextSplitter | None = Splitter(own) if own else None

    def predict(
        self, texts: Texts, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        """Each sentence's columns. No sentence is empty."""
        batches = _contextual_batches(texts) if self.is_contextual else _batches(texts)
        return list(chain.from_iterable(self._predict(batches, confidences, n_best)))

    def predict_each(
        self, batches: Iterable[Texts], confidences: bool, n_best: int
    ) -> Iterator[list[dict[str, TaggedColumn]]]:
        if self.is_contextual:  # Each is work enough for all the cores.
            return (self.predict(texts, confidences, n_best) for texts in batches)
        return self._predict(batches, confidences, n_best)

    def _predict(
        self, batches: Iterable[Texts], confidences: bool, n_best: int
    ) -> Iterator[list[dict[str, TaggedColumn]]]:
        """Other threads only encode: taking turns at Python's lock costs more than it gains."""
        is_single = isinstance(batches, list) and len(batches) == 1  # It needs no thread.
        for batch in (map if is_single else in_parallel)(self._encode, map(self._embed, batches)):
            yield self._decode(batch, confidences, n_best) if batch else []

    def _embed(self, texts: Texts) -> _Embedded:
        words = normalize_all(list(chain.from_iterable(map(self._marks.respelled, texts))))
        return _Embedded(texts, words, *self._rows(words), casing_rows(texts))

    def _encode(self, batch: _Embedded) -> Encoded | None:
        """None for a batch with no sentences."""
        texts, words, table, rows, casings = batch
        if not texts:
            return None
        if self._context is not None:
            table = numpy.hstack([table[rows], self._context(texts, self._marks.respelled)])
            rows = numpy.arange(len(words))
        if self._casings is not None:  # A word gets a row for each casing that it is met in.
            pairs, rows = numpy.unique(casings * len(table) + rows, return_inverse=True)
            table = numpy.hstack([table[pairs % len(table)], self._casings[pairs // len(table)]])

        def run(positions: numpy.ndarray, lengths: numpy.ndarray) -> numpy.ndarray:
            used, places = numpy.unique(rows[positions], return_inverse=True)
            return self._lstm({"table": table[used], "rows": places, "lengths": lengths})

        sentences = Packing(list(map(len, texts)))
        states = sentences.in_groups(run, _WORDS_AT_ONCE, _WORDS_A_STEP_COSTS)
        return Encoded(sentences, words, states)

    def _decode(
        self, batch: Encoded, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        columns = {
            name: head.predict(batch, confidences, n_best if place == 0 else 0)
            for place, (name, head) in enumerate(self._heads.items())
        }
        return [dict(zip(columns, results)) for results in zip(*columns.values())]

    def respell(self, column: str, gold: Tags) -> Tags:
        return self._heads[column].respell(gold)

    def has_seen(self, word: str) -> bool:
        return normalize(word) in self._training_words


def _batches(texts: Texts) -> list[Texts]:
    """Of like sizes, and one for each thread if there are enough words."""
    words = sum(map(len, texts))
    if words < 2 * _WORTH_A_THREAD:
        return [texts] if texts else []
    shares = min(thread_count(), words // _WORTH_A_THREAD, _MOST_SHARES)
    count = shares * max(round(words / shares / _BATCH_WORDS), 1)
    return list(constrained_batches(texts, words // count + max(map(len, texts))))


def _contextual_batches(texts: Texts) -> list[Texts]:
    """Small, as a word takes long. None cuts a passage, which would then be read twice."""
    passages = split_when(texts, lambda _, following: not getattr(following, "start", 0))
    batches = constrained_batches(
        passages, _CONTEXTUAL_BATCH_WORDS, get_len=lambda own: sum(map(len, own)), strict=False
    )
    return [list(chain.from_iterable(batch)) for batch in batches]
