"""Accuracy by how often a word occurs in training, on the word itself and on its neighbours."""

import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy

from at_allennlp.evaluation.scoring import Tags

BUCKETS = ("0", "1-9", "10-99", "100+")
_BUCKET_STARTS = (1, 10, 100)


def assign_buckets(
    training: Iterable[Sequence[str]], sentences: Iterable[Sequence[str]]
) -> list[list[int]]:
    """Each word's index in BUCKETS. Case matters; how an accent is encoded does not."""
    seen = Counter(unicodedata.normalize("NFC", word) for words in training for word in words)
    return [
        [bisect_right(_BUCKET_STARTS, seen[unicodedata.normalize("NFC", word)]) for word in words]
        for words in sentences
    ]


def bucket_counts(
    buckets: Sequence[Sequence[int]],
    gold: Sequence[Tags],
    predicted: Sequence[Tags],
    neighbours: bool = False,
) -> numpy.ndarray:
    """(buckets, sentences, 2): words right and words scored.

    With `neighbours`, each word brings the words on its left and right, within the sentence.
    """
    offsets = (-1, 1) if neighbours else (0,)
    counts = []
    for word_buckets, gold_tags, tags in zip(buckets, gold, predicted, strict=True):
        sentence = [[0, 0] for _ in BUCKETS]
        for position, bucket in enumerate(word_buckets):
            for offset in offsets:
                scored = position + offset
                if 0 <= scored < len(tags) and gold_tags[scored] is not None:
                    sentence[bucket][0] += gold_tags[scored] == tags[scored]
                    sentence[bucket][1] += 1
        counts.append(sentence)
    return numpy.array(counts, dtype=numpy.int32).transpose(1, 0, 2)
