"""One column's scores in detail: by feature, by a word's count in training, by confidence."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy

from at_allennlp.evaluation.scoring import LabelScore, Tags, label_scores
from at_allennlp.formats.labels.schemes import extract_spans, spans_to_tags
from at_allennlp.words.spelling import normalize

BUCKETS = ("0", "1-9", "10-99", "100+")  # of counts in training
_BUCKET_STARTS = (1, 10, 100)
BINS = 10  # of confidences


def on_words(
    sentences: Sequence[Tags], chosen: Sequence[Sequence[bool]], spans: bool
) -> list[Tags]:
    """The tags of the chosen words alone; or for spans, those with a chosen word in them."""
    kept: list[Tags] = []
    for tags, flags in zip(sentences, chosen, strict=True):
        if spans:
            found = [span for span in extract_spans(tags) if any(flags[span.start : span.end])]
            spelled = spans_to_tags(found, len(tags), "IOB2")
            kept.append([old and new for old, new in zip(tags, spelled)])
        else:
            kept.append([tag for tag, flag in zip(tags, flags, strict=True) if flag])
    return kept


def feature_scores(gold: Sequence[Tags], predicted: Sequence[Tags]) -> dict[str, LabelScore]:
    """Precision and recall of each feature, such as `Case=Nom`, whatever else its bundle has."""
    wanted: list[str] = []
    given: list[str] = []
    for gold_bundles, bundles in zip(gold, predicted, strict=True):
        for gold_bundle, bundle in zip(gold_bundles, bundles, strict=True):
            if gold_bundle is not None:
                both = set(gold_bundle.split("|")), set((bundle or "").split("|"))
                for feature in both[0] | both[1]:
                    wanted.append(feature if feature in both[0] else "")
                    given.append(feature if feature in both[1] else "")
    scores = label_scores([wanted], [given], spans=False)
    return {feature: score for feature, score in scores.items() if feature}


def assign_buckets(
    training: Iterable[Sequence[str]], sentences: Iterable[Sequence[str]]
) -> list[list[int]]:
    """Each word's index in BUCKETS. Case matters; how an accent is encoded does not."""
    seen = Counter(normalize(word) for words in training for word in words)
    return [
        [bisect_right(_BUCKET_STARTS, seen[normalize(word)]) for word in words]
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


def reliability(
    gold: Sequence[Tags], predicted: Sequence[Tags], confidences: Sequence[Sequence[float]]
) -> numpy.ndarray:
    """(BINS, 3): the words, their summed confidence and the words right, in bins of equal width."""
    scored = [
        (1.0, confidence, gold_tag == tag)
        for sentence in zip(gold, predicted, confidences, strict=True)
        for gold_tag, tag, confidence in zip(*sentence, strict=True)
        if gold_tag is not None
    ]
    words = numpy.array(scored, dtype=float).reshape(-1, 3)
    bins = numpy.zeros((BINS, 3))
    numpy.add.at(bins, numpy.minimum((words[:, 1] * BINS).astype(int), BINS - 1), words)
    return bins


def expected_calibration_error(bins: numpy.ndarray) -> float:
    """The gap between confidence and accuracy in each bin, weighted by the bin's words."""
    return float(numpy.abs(bins[:, 1] - bins[:, 2]).sum() / bins[:, 0].sum())
