"""Taking a file through a tagger, a batch at a time."""

from collections.abc import Iterable, Iterator

from at_allennlp.decoding.results import TaggedSentence
from at_allennlp.formats.source import Source
from at_allennlp.runtime.tagger import BaseTagger
from at_allennlp.runtime.threads import in_parallel
from at_allennlp.sentence import Sentence

_BATCH_WORDS = 12_000
_BATCH_BYTES = 4_000_000

TaggedBatch = tuple[list[Sentence], list[TaggedSentence]]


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
    tagger: BaseTagger,
    parts: Iterable[list[Sentence]],
    n_best: int,
    confidences: bool,
    stream: bool,
) -> Iterator[TaggedBatch]:
    def tag(batch: list[Sentence]) -> TaggedBatch:
        return batch, tagger.tag([sentence.words for sentence in batch], n_best, confidences)

    # torch and an encoder share out the cores themselves; a pipe's next sentence may come late.
    is_light = tagger.network.is_exported and not tagger.network.is_contextual
    return in_parallel(tag, parts) if is_light and not stream else map(tag, parts)
