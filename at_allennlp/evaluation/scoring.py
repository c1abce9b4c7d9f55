"""Scores as per-sentence counts, so that they can be pooled over folds and resampled.

Every `*_counts` function returns a (sentences, 2) array; the score is the first column's sum over
the second's. A gold tag of None is unknown, and its word is not scored.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy

from at_allennlp.formats.labels.schemes import Span, extract_spans

Tags = Sequence[str | None]

TOTALS = ("words", "right_words", "sentences", "right_sentences", "gold", "found", "right_spans")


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
