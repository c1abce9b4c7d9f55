"""Taking a file through a tagger, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from at_allennlp.core.results import TaggedSentence
from at_allennlp.formats.sentence import Sentence
from at_allennlp.formats.source import Source
from at_allennlp.runtime.cores import worked_ahead
from at_allennlp.runtime.tagger import Tagger

if TYPE_CHECKING:
    from at_allennlp.formats.conllu_stretches import Stretch

_BATCH_WORDS = 12_000
_BATCH_BYTES = 4_000_000

TaggedBatch = tuple[list[Sentence], list[TaggedSentence]]
TaggedStretch = tuple["Stretch", dict[str, list[str]]]


def batches(
    sentences: Iterable[Sentence], source: Source, one_by_one: bool = False
) -> Iterator[list[Sentence]]:
    batch = []
    words, start = 0, source.bytes_read
    for sentence in sentences:
        batch.append(sentence)
        words += len(sentence.words) or 1
        if one_by_one or words >= _BATCH_WORDS or source.bytes_read - start >= _BATCH_BYTES:
            yield batch
            batch, words, start = [], 0, source.bytes_read
    if batch:
        yield batch


def tagged(
    tagger: Tagger, parts: Iterable[list[Sentence]], n_best: int, confidences: bool, stream: bool
) -> Iterator[TaggedBatch]:
    def begin(batch: list[Sentence]) -> Callable[[], TaggedBatch]:
        finish = tagger.begin(_texts(batch), n_best, confidences)
        return lambda: (batch, finish())

    # torch shares out the cores by itself, and a pipe's next sentence may be slow to come.
    if tagger.network.is_exported and not stream:
        return worked_ahead(begin, parts)
    return ((batch, tagger.tag(_texts(batch), n_best, confidences=confidences)) for batch in parts)


def tagged_stretches(tagger: Tagger, source: Source) -> Iterator[TaggedStretch]:
    """The regular start of a CoNLL-U file. The source's `Reading` then goes on from there."""
    from at_allennlp.formats.conllu_stretches import read_stretches  # Late, as it needs NumPy.

    def begin(stretch: "Stretch") -> Callable[[], TaggedStretch]:
        finish = tagger.begin_tags(stretch.words, stretch.lengths)
        return lambda: (stretch, finish())

    lines = 3 * _BATCH_WORDS // 2  # They take far less memory than sentences do.
    return worked_ahead(begin, read_stretches(source, lines, _BATCH_BYTES))


def _texts(batch: list[Sentence]) -> list[list[str]]:
    return [sentence.words for sentence in batch]
