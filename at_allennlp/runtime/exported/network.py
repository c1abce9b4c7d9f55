"""An export, as what a `Tagger` tags with."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from itertools import chain
from typing import Any

import numpy

from at_allennlp.core.file_reader import FileReader
from at_allennlp.core.labels import Tags
from at_allennlp.core.marks import TrainedMarks
from at_allennlp.core.packing import Packing
from at_allennlp.core.record import ModelRecord
from at_allennlp.core.results import TaggedColumn
from at_allennlp.core.spelling import normalize
from at_allennlp.formats.options import TextSplitter
from at_allennlp.runtime.cores import side_by_side
from at_allennlp.runtime.exported.container import MANIFEST, Members
from at_allennlp.runtime.exported.heads import Encoded, open_head
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.runtime.exported.words import ExportedWords
from at_allennlp.runtime.splitter import FOLDER, Splitter

Texts = Sequence[Sequence[str]]

# The vectors of a batch's distinct words are in memory together.
_BATCH_WORDS = 15_000
# Sentences go through the LSTM in groups of this many words, padding included.
_GROUP_WORDS = 1_000


class ExportedNetwork:
    """Runs an export's graphs. `training` says how the model was trained and scored."""

    def __init__(self, members: Members, sentencepiece: Future[Any]) -> None:
        manifest = members[MANIFEST]
        self.record = ModelRecord.from_json(manifest["record"])
        self.reader = FileReader(**manifest["reader"])
        self.training = manifest["training"]
        self.has_own_reader: bool = manifest["has_own_reader"]
        self.language, self.reader_settings = self.reader.language, manifest["reader_settings"]
        self._vocabulary = members["vocabulary.json"]
        self._words = ExportedWords(members, sentencepiece)
        self._sentences = Session(members["sentences.onnx"])
        self._heads = {column.name: open_head(column, members) for column in self.record.columns}
        self.labels = self._heads[self.record.columns[0].name].label_names
        self._marks = TrainedMarks(self.record.marks, self.has_seen)
        own = {n.removeprefix(FOLDER): part for n, part in members.items() if n.startswith(FOLDER)}
        self.splitter: TextSplitter | None = Splitter(own) if own else None
        self.reads_neighbours, self.is_exported = False, True

    def predict(
        self, texts: Texts, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        """Each sentence's columns. No sentence is empty."""
        ends = Packing(list(map(len, texts))).bounds[1:]
        cuts = ends.searchsorted(range(_BATCH_WORDS, int(ends.max(initial=0)), _BATCH_WORDS))
        results = []
        for start, stop in zip([0, *cuts], [*cuts, len(texts)]):
            if start < stop:
                results += self._predict_batch(texts[start:stop], confidences, n_best)
        return results

    def _predict_batch(
        self, texts: Texts, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        batch = self._encode(texts)
        columns = {
            name: head.predict(batch, confidences, n_best if place == 0 else 0)
            for place, (name, head) in enumerate(self._heads.items())
        }
        return [dict(zip(columns, results)) for results in zip(*columns.values())]

    def _encode(self, texts: Texts) -> Encoded:
        packing = Packing(list(map(len, texts)))
        written = list(chain.from_iterable(map(self._marks.respelled, texts)))
        spellings = {word: normalize(word) for word in dict.fromkeys(written)}
        words = list(map(spellings.__getitem__, written))
        row_of = {word: row for row, word in enumerate(dict.fromkeys(spellings.values()))}
        rows = numpy.fromiter(map(row_of.__getitem__, words), numpy.int64)
        table = self._words(list(row_of))

        def encode(group: numpy.ndarray) -> numpy.ndarray:
            own = rows[packing.positions_of(group)]
            return self._sentences(table=table, rows=own, lengths=packing.lengths[group])

        groups = list(packing.groups(_GROUP_WORDS))
        parts = side_by_side(encode, groups)
        states = numpy.empty((packing.size, parts[0].shape[1]), numpy.float32)
        for group, part in zip(groups, parts):
            states[packing.positions_of(group)] = part
        return Encoded(words, packing, states)

    def respell(self, column: str, gold: Tags) -> Tags:
        return self._heads[column].respell(gold)

    def has_seen(self, word: str) -> bool:
        return normalize(word) in self._training_words

    @cached_property
    def _training_words(self) -> frozenset[str]:
        return frozenset(self._vocabulary)
