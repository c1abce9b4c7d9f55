"""The scores of `analysis` as AllenNLP metrics."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial

from allennlp.nn.util import dist_reduce_sum
from allennlp.training.metrics import Metric

from at_allennlp.evaluation.conll18 import METRICS, Columns, conll18_scores, count_conll18
from at_allennlp.evaluation.scoring import TOTALS, Tags, count_totals, scores_of_totals


class CountedScores(Metric):
    """Scores that follow from counts, which add up over batches and distributed workers."""

    def __init__(
        self, names: Sequence[str], scores: Callable[[Counter[str]], dict[str, float]]
    ) -> None:
        self._names, self._scores = names, scores
        self._counts: Counter[str] = Counter()

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        counts = self._counts
        if reset:
            # Only at an epoch's end are all distributed workers sure to be here together.
            counts = Counter({name: dist_reduce_sum(counts[name]) for name in self._names})
            self.reset()
        return self._scores(counts)

    def reset(self) -> None:
        self._counts = Counter()


class TaggingScores(CountedScores):
    """Word and sentence accuracy; for spans also conlleval's precision, recall and F1."""

    def __init__(self, spans: bool) -> None:
        super().__init__(TOTALS, partial(scores_of_totals, spans=spans))
        self._spans = spans

    def __call__(self, predicted: Sequence[Sequence[str]], gold: Sequence[Tags]) -> None:
        self._counts.update(count_totals(gold, predicted, self._spans))


class TreebankScores(CountedScores):
    """UPOS, XPOS, UFeats, AllTags and Lemmas, for a model whose columns have CoNLL-U's names."""

    def __init__(self, absent: Collection[str]) -> None:
        names = [*METRICS, *(f"{metric} right" for metric in METRICS), "Lemmas known"]
        super().__init__(names, conll18_scores)
        self._absent = absent

    def __call__(self, predicted: Columns, gold: Columns) -> None:
        self._counts.update(count_conll18(gold, predicted, self._absent))
