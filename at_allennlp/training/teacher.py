"""A trained model that tags plain text for another."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Optional

from more_itertools import constrained_batches
from tqdm import tqdm

from at_allennlp.decoding.record import EXPORT
from at_allennlp.errors import InputError
from at_allennlp.files import checksum
from at_allennlp.models.archives import ARCHIVE
from at_allennlp.modules.cache import WORDS_AT_ONCE, CachedResults
from at_allennlp.sentence import Sentence
from at_allennlp.tagger import Tagger


class Task(NamedTuple):
    """What a model predicts, in a `Tagger`'s terms."""

    columns: list[str]
    labels: list[str]
    scheme: Optional[str]


class Teacher:
    """A trained model whose tags are cached, so that it tags no sentence twice."""

    def __init__(self, path: Path) -> None:
        files = [path / ARCHIVE, path / EXPORT] if path.is_dir() else [path]
        found = next(filter(Path.is_file, files), None)
        if found is None:
            raise InputError(f"teacher: {path} is no model. Give a {ARCHIVE}, or its run folder.")
        self.path = found
        self._cache = CachedResults("teachers", checksum(found))

    @cached_property
    def tagger(self) -> Tagger:
        return Tagger.load(self.path).with_standard_labels()

    @cached_property
    def task(self) -> Task:
        """Cached too, since a run whose tags are all at hand has no other use for the model."""

        def ask(_: object) -> list[bytes]:
            task = Task(self.tagger.columns, self.tagger.labels, self.tagger.scheme)
            return [json.dumps(task).encode()]

        return Task(*json.loads(self._cache.values_of(["task"], ask)[0]))

    def tags(self, texts: Sequence[list[str]]) -> list[dict[str, list[str]]]:
        """For each sentence, by column."""
        return list(map(json.loads, self._cache.values_of(texts, self._tag)))

    def may_know(self, sentence: Sentence) -> bool:
        """Whether it could have been among the teacher's training sentences."""
        return all(map(self.tagger.network.has_seen, sentence.words))

    def prepare(self, sentences: Iterable[list[str]], most_words: float) -> None:
        """Tag what a run will read, in large batches, and then give the model's memory back."""
        bar = tqdm(desc="Teacher", unit=" words", leave=False, disable=None)
        with self._cache.claimed(self._cache.path.name), bar:
            words = 0
            for part in constrained_batches(sentences, WORDS_AT_ONCE, strict=False):
                self._cache.values_of(part, self._tag)
                bar.update(size := sum(map(len, part)))
                if (words := words + size) >= most_words:
                    break
        self.__dict__.pop("tagger", None)

    def _tag(self, texts: Sequence[list[str]]) -> list[bytes]:
        results = self.tagger.tag(texts, confidences=False)
        tags = ({name: own.tags for name, own in each.columns.items()} for each in results)
        return [json.dumps(each).encode() for each in tags]
