"""Word, sentence and span scores."""

from collections import Counter
from collections.abc import Sequence

from allennlp.nn.util import dist_reduce_sum
from allennlp.training.metrics import Metric

from at_allennlp.data.labels import Tags
from at_allennlp.formats.schemes import extract_spans

_COUNTS = ("words", "right_words", "sentences", "right_sentences", "gold", "found", "right_spans")


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


class TaggingScores(Metric):
    """Words whose gold tag is unknown are not scored. Span scores are conlleval's."""

    def __init__(self, spans: bool) -> None:
        self._spans = spans
        self._counts: Counter[str] = Counter()

    def __call__(self, predicted: Sequence[Sequence[str]], gold: Sequence[Tags]) -> None:
        counts = self._counts
        for guesses, answers in zip(predicted, gold, strict=True):
            pairs = list(zip(guesses, answers, strict=True))
            words, right = len(answers) - answers.count(None), sum(a == b for a, b in pairs)
            counts["words"] += words
            counts["right_words"] += right
            counts["sentences"] += words > 0
            counts["right_sentences"] += 0 < words == right
            if self._spans:
                expected = set(extract_spans(answers))
                found = extract_spans([answer and guess for guess, answer in pairs])
                counts["gold"] += len(expected)
                counts["found"] += len(found)
                counts["right_spans"] += len(expected.intersection(found))

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        counts = self._counts
        if reset:
            # Only at an epoch's end are all distributed workers sure to be here together.
            counts = Counter({name: dist_reduce_sum(counts[name]) for name in _COUNTS})
            self.reset()
        scores = {
            "accuracy": _share(counts["right_words"], counts["words"]),
            "sentence_accuracy": _share(counts["right_sentences"], counts["sentences"]),
        }
        if self._spans:
            scores["precision"] = _share(counts["right_spans"], counts["found"])
            scores["recall"] = _share(counts["right_spans"], counts["gold"])
            scores["f1"] = _share(2 * counts["right_spans"], counts["found"] + counts["gold"])
        return scores

    def reset(self) -> None:
        self._counts = Counter()
