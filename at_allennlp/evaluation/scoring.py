"""One column's scores: overall, by label, by a word's count in training, and by confidence.

A `*_counts` function gives a pair for each sentence, so that scores can be pooled and resampled:
the score is the firsts' sum over the seconds'. A gold tag of None is unknown, and is not scored.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy

from at_allennlp.formats.labels.schemes import Span, extract_spans, spans_to_tags
from at_allennlp.words.spelling import normalize

Tags = Sequence[str | None]

TOTALS = ("words", "right_words", "sentences", "right_sentences", "gold", "found", "right_spans")
BUCKETS = ("0", "1-9", "10-99", "100+")  # of counts in training
_BUCKET_STARTS = (1, 10, 100)
BINS = 10  # of confidences


class LabelScore(NamedTuple):
    """One label's count in the gold data, and its scores."""

    support: int
    precision: float
    recall: float
    f1: float


def as_counts(pairs: Iterable[tuple[int, int]]) -> numpy.ndarray:
    return numpy.array(list(pairs), dtype=numpy.int32).reshape(-1, 2)


def score_counts(gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool) -> numpy.ndarray:
    """The task's own score: accuracy, or F1, which is twice the matches over both sides' spans."""
    each = _totals_by_sentence(gold, predicted, spans)
    if spans:
        return numpy.column_stack([2 * each["right_spans"], each["gold"] + each["found"]])
    return numpy.column_stack([each["right_words"], each["words"]])


def sentence_counts(gold: Sequence[Tags], predicted: Sequence[Tags]) -> numpy.ndarray:
    each = _totals_by_sentence(gold, predicted, spans=False)
    return numpy.column_stack([each["right_sentences"], each["sentences"]])


def count_totals(gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool) -> Counter[str]:
    """The TOTALS of some sentences, which can be added to those of others."""
    each = _totals_by_sentence(gold, predicted, spans)
    return Counter({name: int(counts.sum()) for name, counts in each.items()})


def scores_of_totals(totals: Counter[str], spans: bool) -> dict[str, float]:
    """No score at all if no word had a gold tag."""
    if not totals["words"]:
        return {}
    fractions = {
        "accuracy": (totals["right_words"], totals["words"]),
        "sentence_accuracy": (totals["right_sentences"], totals["sentences"]),
    }
    if spans:
        fractions["precision"] = totals["right_spans"], totals["found"]
        fractions["recall"] = totals["right_spans"], totals["gold"]
        fractions["f1"] = 2 * totals["right_spans"], totals["found"] + totals["gold"]
    return {name: part / max(whole, 1) for name, (part, whole) in fractions.items()}


def label_scores(
    gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool
) -> dict[str, LabelScore]:
    """Precision, recall and F1 of each tag, or of each kind of span."""
    aligned = _aligned_labels(gold, predicted, spans)
    wanted = Counter(label for label, _ in aligned.elements() if label is not None)
    given = Counter(label for _, label in aligned.elements() if label is not None)
    return {
        label: LabelScore(
            wanted[label],
            aligned[label, label] / max(given[label], 1),
            aligned[label, label] / max(wanted[label], 1),
            2 * aligned[label, label] / (wanted[label] + given[label]),
        )
        for label in wanted + given
    }


def confusions(
    gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool
) -> Counter[tuple[str | None, str | None]]:
    """How often each (gold, predicted) error occurs. None: no span has those very boundaries."""
    aligned = _aligned_labels(gold, predicted, spans)
    return Counter({pair: count for pair, count in aligned.items() if pair[0] != pair[1]})


def _totals_by_sentence(
    gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool
) -> dict[str, numpy.ndarray]:
    rows = []
    for gold_tags, tags in zip(gold, predicted, strict=True):
        right = [wanted == found for wanted, found in _known_pairs(gold_tags, tags)]
        wanted, found = _span_sets(gold_tags, tags) if spans else (set(), set())
        of_words = len(right), sum(right), bool(right), bool(right) and all(right)
        rows.append([*of_words, len(wanted), len(found), len(wanted & found)])
    return dict(zip(TOTALS, numpy.array(rows, numpy.int32).reshape(-1, len(TOTALS)).T))


def _known_pairs(gold: Tags, predicted: Tags) -> list[tuple[str | None, str | None]]:
    return [(g, p) for g, p in zip(gold, predicted, strict=True) if g is not None]


def _span_sets(gold: Tags, predicted: Tags) -> tuple[set[Span], set[Span]]:
    # Hiding the same words on both sides leaves a right prediction with the gold's own spans.
    visible = [None if g is None else p for g, p in zip(gold, predicted, strict=True)]
    return set(extract_spans(gold)), set(extract_spans(visible))


def _aligned_labels(
    gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool
) -> Counter[tuple[str | None, str | None]]:
    aligned: Counter[tuple[str | None, str | None]] = Counter()
    for gold_tags, tags in zip(gold, predicted, strict=True):
        if not spans:
            aligned.update(_known_pairs(gold_tags, tags))
            continue
        by_place: dict[tuple[int, int], list[str | None]] = defaultdict(lambda: [None, None])
        for side, found in enumerate(_span_sets(gold_tags, tags)):
            for span in sorted(found):
                by_place[span.start, span.end][side] = span.label
        aligned.update((labels[0], labels[1]) for labels in by_place.values())
    return aligned


def on_words(
    sentences: Sequence[Tags], chosen: Sequence[Sequence[bool]], spans: bool
) -> list[Tags]:
    """The tags of the chosen words alone; or for spans, those with a chosen word in them."""
    narrowed: list[Tags] = []
    for tags, flags in zip(sentences, chosen, strict=True):
        if spans:
            found = [span for span in extract_spans(tags) if any(flags[span.start : span.end])]
            spelled = spans_to_tags(found, len(tags), "IOB2")
            narrowed.append([old and new for old, new in zip(tags, spelled)])
        else:
            narrowed.append([tag for tag, flag in zip(tags, flags, strict=True) if flag])
    return narrowed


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
