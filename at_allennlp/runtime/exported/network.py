"""An export, as what a `Tagger` tags with: words' rows, the sentence LSTM, and the heads."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy
from more_itertools import constrained_batches, flatten

from at_allennlp.decoding.agreement import Agreement, ChainOrNone
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.formats.options import ReadOptions, TextSplitter
from at_allennlp.runtime.context import Texts
from at_allennlp.runtime.exported.container import MANIFEST, Members, open_members
from at_allennlp.runtime.exported.encoder import CONTEXT_SETTINGS, ExportedContext
from at_allennlp.runtime.exported.format_1 import SentenceGraphs, WordGraphs
from at_allennlp.runtime.exported.heads import Encoded, open_head
from at_allennlp.runtime.exported.sessions import Inputs, Session
from at_allennlp.runtime.exported.words import COMMON_WORDS, WORDS_GRAPH, RememberedRows, RowMaker
from at_allennlp.runtime.splitter import FOLDER, Splitter
from at_allennlp.runtime.tagger import BATCH_WORDS
from at_allennlp.runtime.threads import batches_in_parallel
from at_allennlp.words.packing import Packing
from at_allennlp.words.pieces import casing_rows
from at_allennlp.words.spelling import TrainedMarks, normalize, normalize_all

SENTENCES_GRAPH = "sentences.onnx"
AGREEMENT = "agreement.json"
CASINGS = "casings.npy"  # the end of the LSTM's input, for each casing of a sentence

_CONTEXTUAL_WORDS = 3_000  # at once, as each takes far more memory
_WORDS_AT_ONCE = 2_000  # in the LSTM, padding included
_WORDS_A_STEP_COSTS = 5  # The graph pays that however few sentences it has side by side.


def open_export(path: Path) -> "ExportedNetwork":
    with open_members(path) as members:
        return ExportedNetwork(members)


class ExportedNetwork:
    """Runs an export's graphs. `manifest` also says how the model was trained and scored."""

    min_probability: float | None = None

    def __init__(self, members: Members) -> None:
        self.manifest = manifest = members[MANIFEST]
        self.record = ModelRecord.from_json(manifest["record"])
        self.read_options, self.read_file = ReadOptions(**manifest["reader"]), None
        self.has_own_reader: bool = manifest["has_own_reader"]
        self.language = self.read_options.language
        self._context = ExportedContext(members) if CONTEXT_SETTINGS in members else None
        self.reads_neighbours = self._context is not None and self._context.reads_neighbours
        self.is_exported = True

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
        self._heads: dict[str, Any] = {c.name: open_head(c, members) for c in self.record.columns}
        stored = members.get(AGREEMENT) or {"columns": [], "entries": []}
        agreeing = {name: self._heads[name].labels for name in stored["columns"]}
        self._agreement = Agreement(stored["entries"], agreeing)
        self.labels = self.labels_of(self.record.columns[0].name)
        own = {n.removeprefix(FOLDER): members[n] for n in members if n.startswith(FOLDER)}
        self.splitter: TextSplitter | None = Splitter(own) if own else None

    def predict(
        self, texts: Texts, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        """Each sentence's columns. No sentence is empty."""
        batches = constrained_batches(texts, BATCH_WORDS, strict=False)
        return list(flatten(self.predict_each(batches, confidences, n_best)))

    def predict_each(
        self, batches: Iterable[Texts], confidences: bool, n_best: int
    ) -> Iterator[list[dict[str, TaggedColumn]]]:
        predict = partial(self._predict_each, confidences=confidences, n_best=n_best)
        if self._context is None:
            return predict(batches)
        in_parts = partial(constrained_batches, max_size=_CONTEXTUAL_WORDS, strict=False)
        return (list(flatten(predict(in_parts(texts)))) for texts in batches)

    def _predict_each(
        self, batches: Iterable[Texts], confidences: bool, n_best: int
    ) -> Iterator[list[dict[str, TaggedColumn]]]:
        """Other threads only run the LSTM, as taking turns at Python's lock is slow."""
        waiting: deque[tuple[Packing, list[str], list[numpy.ndarray]]] = deque()

        def tasks(texts: Texts) -> list[Inputs]:
            sentences = Packing(list(map(len, texts)))
            groups = list(sentences.groups(_WORDS_AT_ONCE, _WORDS_A_STEP_COSTS))
            words = normalize_all(list(chain.from_iterable(map(self._marks.respelled, texts))))
            waiting.append((sentences, words, groups))
            return list(self._lstm_inputs(texts, words, sentences, groups)) if texts else []

        for found in batches_in_parallel(self._lstm, map(tasks, batches)):
            sentences, words, groups = waiting.popleft()
            if not groups:
                yield []
                continue
            encoded = Encoded(
                sentences, words, sentences.in_order(groups, found), self.min_probability
            )
            yield self._decode(encoded, confidences, n_best)

    def _lstm_inputs(
        self, texts: Texts, words: list[str], sentences: Packing, groups: list[numpy.ndarray]
    ) -> Iterator[Inputs]:
        table, rows = self._rows(words)  # Word `i` reads `table[rows[i]]`.
        if self._context is not None:
            table = numpy.hstack([table[rows], self._context(texts, self._marks.respelled)])
            rows = numpy.arange(len(words))
        if self._casings is not None:  # A word gets a row for each casing that it is met in.
            pairs, rows = numpy.unique(casing_rows(texts) * len(table) + rows, return_inverse=True)
            table = numpy.hstack([table[pairs % len(table)], self._casings[pairs // len(table)]])
        for group in groups:
            used, places = numpy.unique(rows[sentences.positions_of(group)], return_inverse=True)
            yield {"table": table[used], "rows": places, "lengths": sentences.lengths[group]}

    def _decode(
        self, batch: Encoded, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        columns = {
            name: head.predict(batch, confidences, n_best if place == 0 else 0)
            for place, (name, head) in enumerate(self._heads.items())
        }

        def scores_of(name: str, places: numpy.ndarray, few: Packing) -> tuple[Any, ChainOrNone]:
            words = [batch.words[place] for place in places.tolist()]
            part = batch._replace(packing=few, words=words, states=batch.states[places])
            return self._heads[name].scores(part), self._heads[name].chain

        self._agreement.mend(columns, batch.packing, scores_of)
        return [dict(zip(columns, results)) for results in zip(*columns.values())]

    def labels_of(self, column: str) -> list[str]:
        return self._heads[column].label_names

    def has_seen(self, word: str) -> bool:
        return normalize(word) in self._training_words
