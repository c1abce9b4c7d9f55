"""One column's scores in detail: on unseen words, and for each morphological feature."""

from collections.abc import Sequence

from at_allennlp.evaluation.scoring import LabelScore, Tags, label_scores
from at_allennlp.formats.labels.schemes import extract_spans, spans_to_tags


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
