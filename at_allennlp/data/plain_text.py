"""Sentences without labels, streamed from files of any size."""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Optional

from at_allennlp.data.corpora.corpus import existing_paths
from at_allennlp.data.input_file import files_under
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.errors import InputError
from at_allennlp.formats.options import ReadOptions, TagUse, TextSplitter
from at_allennlp.formats.reading import open_reading
from at_allennlp.formats.source import open_source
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
        options = ReadOptions(
            language=self._reader.language,
            tag_use=TagUse.IGNORED,
            usual_word_column=self._reader.word_column,
            splitter=self.splitter,
        )
        for path in self._paths:
            with open_source(path, self._reader.encoding) as source:
                for sentence in open_reading(source, self._format, options).sentences:
                    for start in range(0, len(sentence.words), _LONGEST_SENTENCE):
                        yield sentence.words[start : start + _LONGEST_SENTENCE]

    def count_words(self, most: float) -> Counter[str]:
        """Among the first `most` or so that a run will read."""
        counts: Counter[str] = Counter()
        for words in self.shuffled():
            counts.update(normalize_all(words))
            if (most := most - len(words)) <= 0:
                break
        return counts

    def endless(self) -> Iterator[list[str]]:
        """The sentences over and over, shuffled a stretch at a time; the same at every call."""
        generator = random.Random(self._seed)
        while True:
            yield from self.shuffled(generator)

    def shuffled(self, generator: Optional[random.Random] = None) -> Iterator[list[str]]:
        """Each sentence once, by default in the order in which `endless` begins."""
        generator, sentences = generator or random.Random(self._seed), self.once()
        while stretch := list(islice(sentences, _SHUFFLED_SENTENCES)):
            generator.shuffle(stretch)
            yield from stretch
