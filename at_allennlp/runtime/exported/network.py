"""An export, as what a `Tagger` tags with."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any

from at_allennlp.decoding.labels import Tags
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.formats.file_reader import FileReader
from at_allennlp.formats.options import TextSplitter
from at_allennlp.runtime.cores import worked_ahead
from at_allennlp.runtime.exported.container import MANIFEST, Members
from at_allennlp.runtime.exported.heads import Encoded, open_head
from at_allennlp.runtime.exported.lanes import Lanes
from at_allennlp.runtime.exported.sentences import ExportedSentences
from at_allennlp.runtime.exported.words import ExportedWords
from at_allennlp.runtime.splitter import FOLDER, Splitter
from at_allennlp.words.marks import TrainedMarks
from at_allennlp.words.packing import Packing
from at_allennlp.words.spelling import normalize, normalize_all

Texts = Sequence[Sequence[str]]

# A batch takes as many steps as its longest sentence has words, so small ones cost more a word.
_BATCH_WORDS = 12_000
_WORTH_TWO_BATCHES = 2_000  # words. The graphs then run on one while Python prepares the other.


class _TrainingWords:
    """Apart from the network, which a cycle through its marks would keep in memory."""

    def __init__(self, vocabulary: list[str]) -> None:
        self._vocabulary = vocabulary

    def has(self, word: str) -> bool:
        return normalize(word) in self._words

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(self._vocabulary)


def _spelled(marks: TrainedMarks, words: Sequence[str]) -> list[str]:
    return normalize_all(marks.each_respelled(words))


class ExportedNetwork:
    """Runs an export's graphs. `training` says how the model was trained and scored."""

    def __init__(self, members: Members, sentencepiece: Callable[[], Any]) -> None:
        manifest = members[MANIFEST]
        self.record = ModelRecord.from_json(manifest["record"])
        self.reader = FileReader(**manifest["reader"])
        self.training = manifest["training"]
        self.has_own_reader: bool = manifest["has_own_reader"]
        self.language, self.reader_settings = self.reader.language, manifest["reader_settings"]
        self._training_words = _TrainingWords(members["vocabulary.json"])
        self._marks = TrainedMarks(self.record.marks, self._training_words.has)
        self._spell = partial(_spelled, self._marks)
        self._words = ExportedWords(members, sentencepiece, self._spell)
        self._sentences = ExportedSentences(members)
        self._heads = {column.name: open_head(column, members) for column in self.record.columns}
        self.labels = self._heads[self.record.columns[0].name].label_names
        own = {n.removeprefix(FOLDER): part for n, part in members.items() if n.startswith(FOLDER)}
        self.splitter: TextSplitter | None = Splitter(own) if own else None
        self.reads_neighbours, self.is_exported = False, True

    def predict(
        self, texts: Texts, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        """Each sentence's columns. No sentence is empty."""
        ends = Packing(list(map(len, texts))).bounds[1:]
        size = int(ends.max(initial=0))
        parts = max(round(size / _BATCH_WORDS), 2 if size >= _WORTH_TWO_BATCHES else 1)
        cuts = ends.searchsorted([size * each // parts for each in range(1, parts)])
        batches = (texts[start:stop] for start, stop in pairwise([0, *cuts, len(texts)]))
        begin = partial(self.begin, confidences=confidences, n_best=n_best)
        return list(chain.from_iterable(worked_ahead(begin, batches)))

    def begin(
        self, texts: Texts, confidences: bool, n_best: int
    ) -> Callable[[], list[dict[str, TaggedColumn]]]:
        """`predict` for one batch, which other cores work on until the result is called."""
        if not texts:
            return list
        encoded = self._begin_encoding(list(chain.from_iterable(texts)), list(map(len, texts)))

        def finish() -> list[dict[str, TaggedColumn]]:
            batch = encoded()
            columns = {
                name: head.predict(batch, confidences, n_best if place == 0 else 0)
                for place, (name, head) in enumerate(self._heads.items())
            }
            return [dict(zip(columns, results)) for results in zip(*columns.values())]

        return finish

    def _begin_encoding(self, words: list[str], lengths: list[int]) -> Callable[[], Encoded]:
        packing = Packing(lengths)
        if self._marks.tells_sides:
            words = list(chain.from_iterable(map(self._marks.with_sides, packing.split(words))))
        table, rows = self._words(words)
        states = self._sentences.begin(table, rows, Lanes(packing))
        spell = partial(self._spell, words)
        return lambda: Encoded(packing, spell, *states())

    def respell(self, column: str, gold: Tags) -> Tags:
        return self._heads[column].respell(gold)

    def has_seen(self, word: str) -> bool:
        return self._training_words.has(word)
