"""What a least probability for spans gains in precision, and what it costs in recall."""

from collections.abc import Iterator

from at_allennlp.evaluation.scoring import count_totals, scores_of_totals
from at_allennlp.evaluation.tagger_scores import Scored
from at_allennlp.formats.labels.schemes import Span, spans_to_tags
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.formats.terminal import aligned
from at_allennlp.runtime.tagger import Network, with_min_probability

_STEPS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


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
