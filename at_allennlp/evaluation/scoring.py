"""Scores as per-sentence counts, so that they can be pooled over folds and resampled.

Every `*_counts` function returns a (sentences, 2) array; the score is the first column's sum over
the second's. A gold tag of None is unknown, and its word is not scored.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy

from at_allennlp.formats.labels.schemes import Span, extract_spans

Tags = Sequence[str | None]
Arcs = Sequence[tuple[int, str]]

TOTALS = ("words", "right_words", "sentences", "right_sentences", "gold", "found", "right_spans")


class LabelScore(NamedTuple):
    """One label's count in the gold data, and its scores."""

    support: int
    precision: float
    recall: float
    f1: float


def as_counts(pairs: Iterable[tuple[int, int]]) -> numpy.ndarray:
    return numpy.array(list(pairs), dtype=numpy.int32).reshape(-1, 2)


def accuracy_counts(gold: Sequence[Tags], predicted: Sequence[Tags]) -> numpy.ndarray:
    return as_counts(map(_right_and_known, gold, predicted))


def sentence_counts(gold: Sequence[Tags], predicted: Sequence[Tags]) -> numpy.ndarray:
    words = accuracy_counts(gold, predicted)
    scored = words[:, 1] > 0
    return numpy.stack([scored & (words[:, 0] == words[:, 1]), scored], axis=1).astype(numpy.int32)


def f1_counts(gold: Sequence[Tags], predicted: Sequence[Tags]) -> numpy.ndarray:
    """Span F1 is twice the matches over the gold and predicted spans together."""
    spans = map(_span_sets, gold, predicted)
    return as_counts((2 * len(g & p), len(g) + len(p)) for g, p in spans)


def score_counts(gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool) -> numpy.ndarray:
    """The task's own score: F1 for spans, else accuracy."""
    return (f1_counts if spans else accuracy_counts)(gold, predicted)


def count_totals(gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool) -> Counter[str]:
    """The TOTALS of some sentences, which can be added to those of others."""
    words = list(map(_right_and_known, gold, predicted))
    totals = Counter(
        words=sum(known for _, known in words),
        right_words=sum(right for right, _ in words),
        sentences=sum(known > 0 for _, known in words),
        right_sentences=sum(known > 0 and right == known for right, known in words),
    )
    for wanted, found in map(_span_sets, gold, predicted) if spans else ():
        totals.update(gold=len(wanted), found=len(found), right_spans=len(wanted & found))
    return totals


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


def attachment_counts(
    gold: Sequence[Arcs], predicted: Sequence[Arcs], labelled: bool
) -> numpy.ndarray:
    """UAS, or LAS if labelled, from each word's (head, relation)."""
    width = 2 if labelled else 1
    return as_counts(
        (sum(g[:width] == p[:width] for g, p in zip(tree, parse, strict=True)), len(tree))
        for tree, parse in zip(gold, predicted, strict=True)
    )


def label_scores(
    gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool
) -> dict[str, LabelScore]:
    """Precision, recall and F1 of each tag, or of each kind of span."""
    wanted: Counter[str] = Counter()
    given: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for (gold_label, label), count in _aligned_labels(gold, predicted, spans).items():
        if gold_label is not None:
            wanted[gold_label] += count
        if label is not None:
            given[label] += count
            right[label] += count * (label == gold_label)
    return {
        label: LabelScore(
            wanted[label],
            right[label] / max(given[label], 1),
            right[label] / max(wanted[label], 1),
            2 * right[label] / (wanted[label] + given[label]),
        )
        for label in wanted + given
    }


def confusions(
    gold: Sequence[Tags], predicted: Sequence[Tags], spans: bool
) -> Counter[tuple[str | None, str | None]]:
    """How often each (gold, predicted) error occurs. None: no span has those very boundaries."""
    aligned = _aligned_labels(gold, predicted, spans)
    return Counter({pair: count for pair, count in aligned.items() if pair[0] != pair[1]})


def disagreements(first: numpy.ndarray, second: numpy.ndarray) -> list[int]:
    """Sentences that most seeds of `first` get right and most of `second` wrong, clearest first.

    Each argument is `sentence_counts` stacked over seeds.
    """
    right, rival = first[..., 0].mean(axis=0), second[..., 0].mean(axis=0)
    found = numpy.flatnonzero((right > 0.5) & (rival < 0.5)).tolist()
    return sorted(found, key=lambda index: rival[index] - right[index])


def _right_and_known(gold: Tags, predicted: Tags) -> tuple[int, int]:
    pairs = _known_pairs(gold, predicted)
    return sum(starmap(operator.eq, pairs)), len(pairs)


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
