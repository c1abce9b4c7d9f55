"""One tagger on one tagged file: the scores that `at-allennlp evaluate` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple, Optional

import numpy

from at_allennlp.decoding.labels import as_written
from at_allennlp.evaluation.conll18 import (
    METRICS,
    Columns,
    as_relations,
    conll18_scores,
    count_conll18,
)
from at_allennlp.evaluation.scoring import (
    Tags,
    as_counts,
    confusions,
    count_totals,
    feature_scores,
    label_scores,
    on_words,
    score_counts,
    scores_of_totals,
)
from at_allennlp.formats.conllu.lines import TAG_FIELDS
from at_allennlp.formats.labels.schemes import Span, spans_to_tags
from at_allennlp.formats.tagged_text import Column, TaggedText
from at_allennlp.formats.terminal import aligned, printable
from at_allennlp.runtime.tagger import Network, conllu_field, with_min_probability
from at_allennlp.sentence import ARCS, FEATURES, LEMMAS, TAGS

_CONFUSIONS = 10
_LEMMAS_SHOWN = 10
_TREEBANK_NAMES = {
    "upos": "UPOS",
    "xpos": "XPOS",
    FEATURES: "UFeats",
    LEMMAS: "Lemmas",
    ARCS: "LAS",
}
_Z = 1.96  # for 95% intervals
_STEPS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Scored(NamedTuple):
    """The columns that a file and a model share, with the file's values and the model's."""

    columns: list[Column]
    gold: Columns
    predicted: Columns


class Estimate(NamedTuple):
    """A score with its 95% interval, and the `size` of the gold data, in words or spans."""

    name: str
    score: float
    low: float
    high: float
    size: int
    unit: str

    def __str__(self) -> str:
        interval = f"95% interval {100 * self.low:.1f} to {100 * self.high:.1f}"
        return f"{self.name} {100 * self.score:.2f}  ({interval}; {self.size:,} {self.unit})"


def score(network: Network, text: TaggedText) -> Scored:
    words = [sentence.words for sentence in text.sentences]
    results = network.predict(words, confidences=False, n_best=0)
    read = [column.name for column in text.columns]
    columns = [c for c in network.record.columns if c.name in read and text.values(c.name)]
    gold = {
        column.name: [as_written(column, s.columns[column.name]) for s in text.sentences]
        for column in columns
    }
    predicted = {column: [result[column].tags for result in results] for column in gold}
    return Scored(columns, gold, predicted)


def main_score_of(column: Column) -> tuple[str, str]:
    """Its name for a reader, and its key among the metrics."""
    if column.name in _TREEBANK_NAMES and not column.scheme:
        return _TREEBANK_NAMES[column.name], _TREEBANK_NAMES[column.name]
    name, key = ("F1", "f1") if column.scheme else ("accuracy", "accuracy")
    return (name, key) if column.name == TAGS else (f"{column.name} {name}", f"{column.name}_{key}")


def estimates(text: TaggedText, scored: Scored) -> list[Estimate]:
    """Each column's main score. Copies of a sentence make it no surer."""
    found = []
    for column in scored.columns:
        name, spans = main_score_of(column)[0], column.scheme is not None
        gold, predicted = scored.gold[column.name], scored.predicted[column.name]
        counts = score_counts(gold, predicted, spans)  # (sentences, 2)
        if name in METRICS:
            pairs = (({column.name: [g]}, {column.name: [p]}) for g, p in zip(gold, predicted))
            totals = starmap(count_conll18, pairs)
            counts = as_counts((each[f"{name} right"], each[name]) for each in totals)
        size = count_totals(gold, predicted, spans)["gold"] if spans else int(counts[:, 1].sum())
        by_text: dict[tuple[str, ...], Any] = defaultdict(int)
        for sentence, own in zip(text.sentences, counts):
            by_text[tuple(sentence.words)] += own
        interval = _wilson(numpy.array(list(by_text.values())), size * len(by_text) / len(counts))
        found.append(Estimate(name, *interval, size, "spans" if spans else "words"))
    return found


def _wilson(counts: numpy.ndarray, most_trials: float) -> tuple[float, float, float]:
    """A ratio of sums, and Wilson's interval for it. `counts` has a row for each sentence.

    Errors cluster in sentences, so the trials are as many as would give the variance that is seen.
    """
    parts, wholes = counts.T
    whole = max(int(wholes.sum()), 1)
    share = float(parts.sum() / whole)
    variance = float(((parts - share * wholes) ** 2).sum() / whole**2)
    trials = min(share * (1 - share) / variance if variance else most_trials, most_trials)
    middle = (share * trials + _Z**2 / 2) / (trials + _Z**2)
    margin = _Z * (trials * share * (1 - share) + _Z**2 / 4) ** 0.5 / (trials + _Z**2)
    return share, middle - margin, middle + margin


def named_metrics(by_column: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    """The first column's metrics under their plain names, and a named column's after its name."""
    metrics = dict(next(iter(by_column.values())))
    for column, own in by_column.items():
        if column != TAGS:
            metrics |= {f"{column}_{name}": value for name, value in own.items()}
    return metrics


def metrics_of(network: Network, scored: Scored) -> dict[str, float]:
    """Those of a run's metrics.json, but for the loss."""
    columns, gold, predicted = scored
    by_column: dict[str, dict[str, float]] = {each.name: {} for each in network.record.columns}
    for column in columns:
        spans = column.scheme is not None
        totals = count_totals(gold[column.name], predicted[column.name], spans)
        by_column[column.name] = scores_of_totals(totals, spans)
    treebank = conll18_scores(count_conll18(gold, predicted, network.record.left_out))
    return named_metrics(by_column) | treebank


def describe_scores(name: str, network: Network, text: TaggedText, scored: Scored) -> str:
    columns, gold, predicted = scored
    words = [sentence.words for sentence in text.sentences]
    unseen = [[not network.has_seen(word) for word in sentence] for sentence in words]

    def on_unseen(values: Columns) -> Columns:
        return {c.name: on_words(values[c.name], unseen, c.scheme is not None) for c in columns}

    overall = _main_scores(network, columns, gold, predicted)
    rare = _main_scores(network, columns, on_unseen(gold), on_unseen(predicted))
    rows = [["Score (%)", "All words", "Unseen words"]]
    rows += [[key, _percent(value), _percent(rare.get(key))] for key, value in overall.items()]
    count = sum(map(sum, unseen))
    lines = [
        f"{printable(name)}: {len(words):,} sentences, {text.count_words():,} words, "
        f"{count:,} ({count / text.count_words():.1%}) unseen in training"
    ]
    for column_name in (column.name for column in text.columns):
        unknown = sum(sentence.columns[column_name].count(None) for sentence in text.sentences)
        if unknown:
            lines.append(f"Words without a gold value in `{column_name}`: {unknown:,}")
    parts = ["\n".join(lines), aligned(rows)]
    parts.append("\n".join(map(str, estimates(text, scored))))
    for column in columns:
        parts += _details(column, gold[column.name], predicted[column.name])
    return "\n\n".join(parts)


def _main_scores(
    network: Network, columns: Sequence[Column], gold: Columns, predicted: Columns
) -> dict[str, float]:
    """CoNLL-U's columns under the CoNLL 2018 names, and then the others."""
    usual = conllu_field(network) if network.record.file_kind == "conllu" else None
    field = str(network.read_options.tag_column or usual).lower()
    renamed = {TAGS: field} if field in TAG_FIELDS else {}
    names = {c.name: renamed.get(c.name, c.name) for c in columns if c.scheme is None}
    treebank = {old: new for old, new in names.items() if new in _TREEBANK_NAMES}
    wanted, found = (
        {new: side[old] for old, new in treebank.items()} for side in (gold, predicted)
    )
    scores = conll18_scores(count_conll18(wanted, found, network.record.left_out))
    for column in columns:
        spans, prefix = column.scheme is not None, "" if column.name == TAGS else f"{column.name} "
        totals = count_totals(gold[column.name], predicted[column.name], spans)
        own = scores_of_totals(totals, spans)
        if spans and totals["gold"] + totals["found"]:
            scores |= {prefix + "F1": own["f1"]}
            scores |= {prefix + key: own[key] for key in ("precision", "recall")}
        elif own and not spans and column.name not in treebank:
            scores[prefix + "accuracy"] = own["accuracy"]
    return scores


def _details(column: Column, gold: Sequence[Tags], predicted: Sequence[Tags]) -> list[str]:
    spans = column.scheme is not None
    title = "Label" if column.name == TAGS else f"Label ({column.name})"
    if column.name == ARCS:
        gold, predicted = as_relations(gold, gold), as_relations(gold, predicted)
    if column.name == FEATURES:
        scores = feature_scores(gold, predicted)
    else:
        scores = label_scores(gold, predicted, spans)
    labels = sorted(scores, key=lambda label: (-scores[label].support, label))
    if column.name == LEMMAS:
        labels.sort(key=lambda label: -round(scores[label].support * (1 - scores[label].recall)))
        title, labels = "Lemmas missed most", labels[:_LEMMAS_SHOWN]
    rows = [[title, "Count", "Precision", "Recall", "F1"]]
    for label in labels:
        support, *shares = scores[label]
        rows.append([label, f"{support:,}", *map(_percent, shares)])
    errors: Counter[Any] = confusions(gold, predicted, spans)
    pairs = [["Gold", "Confused with", "Count"]]
    for pair, count in errors.most_common(_CONFUSIONS):
        pairs.append([*("(no span)" if label is None else label for label in pair), f"{count:,}"])
    return [aligned(rows), *([aligned(pairs, [True, True])] if errors else [])]


def _percent(share: Optional[float]) -> str:
    return "" if share is None else f"{100 * share:.2f}"


def trade_tables(network: Network, text: TaggedText, scored: Scored) -> Iterator[str]:
    """For each column of spans. As spans are taken best first, the lowest step gives all steps."""
    steps = sorted({*_STEPS, network.min_probability or _STEPS[0]})
    words = [sentence.words for sentence in text.sentences]
    results = with_min_probability(network, steps[0]).predict(words, confidences=True, n_best=0)
    for name in (column.name for column in scored.columns if column.scheme):
        rows = [[f"Least probability ({name})", "Spans", "Precision", "Recall", "F1"]]
        for least in steps:
            predicted = []
            for column in (result[name] for result in results):
                likely = (each for each in column.spans or () if (each.probability or 0) >= least)
                spans = [Span(each.label, each.start, each.end) for each in likely]
                predicted.append(spans_to_tags(spans, len(column.tags), "BIOUL"))
            totals = count_totals(scored.gold[name], predicted, spans=True)
            scores = scores_of_totals(totals, spans=True)
            shares = [f"{100 * scores[key]:.2f}" for key in ("precision", "recall", "f1")]
            rows.append([f"{least:g}", f"{totals['found']:,}", *shares])
        yield aligned(rows)
