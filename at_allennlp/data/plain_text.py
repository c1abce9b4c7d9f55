"""Sentences without labels, streamed from files of any size."""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Optional

from more_itertools import chunked

from at_allennlp.data.corpora import existing_paths
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.errors import InputError
from at_allennlp.files import files_under
from at_allennlp.formats.options import ReadOptions, TagUse, TextSplitter
from at_allennlp.formats.reading import read_file
from at_allennlp.words.spelling import normalize_all

_SHUFFLED_SENTENCES = 20_000
_LONGEST_SENTENCE = 200  # words; a longer one is cut up, so that no batch is huge


class PlainText:
    """The words of some files, read as `tag` would read them. Any labels in them are ignored."""

    def __init__(
        self, names: str | list[str], format: Optional[str], reader: TaggedTextReader, seed: int
    ) -> None:
        paths = existing_paths("unlabeled_data_path", names)
        self._paths = [file for path in paths for file in files_under(path)]
        self._format, self._reader, self._seed = format, reader, seed
        self.splitter: Optional[TextSplitter] = None  # the run's, once it is trained
        # A file that cannot be read should stop the run now, not when its turn comes.
        if not list(islice(self.once(), _SHUFFLED_SENTENCES)):
            raise InputError(f"{names} has no sentence. Check unlabeled_data_path.")

    def once(self) -> Iterator[list[str]]:
        """Each sentence, in the files' order."""
        trained = self._reader.options
        options = ReadOptions(
            self._format,
            encoding=trained.encoding,
            language=trained.language,
            tag_use=TagUse.UNWANTED,
            trained=trained,
            splitter=self.splitter,
        )
        for path in self._paths:
            for sentence in read_file(path, options):
                yield from chunked(sentence.words, _LONGEST_SENTENCE)

    def count_words(self, most: float) -> Counter[str]:
        """Among the first `most` or so that a run will read."""
        counts: Counter[str] = Counter()
        for words in self.shuffled():
            counts.update(normalize_all(words))
            if (most := most - len(words)) <= 0:
                break
        return counts

    def endless(self) -> Iterator[list[str]]:
        """The sentences over and over, shuffled many at a time; the same at every call."""
        generator = random.Random(self._seed)
        while True:
            yield from self.shuffled(generator)

    def shuffled(self, generator: Optional[random.Random] = None) -> Iterator[list[str]]:
        """Each sentence once, by default in the order in which `endless` begins."""
        generator = generator or random.Random(self._seed)
        for sentences in chunked(self.once(), _SHUFFLED_SENTENCES):
            generator.shuffle(sentences)
            yield from sentences
