"""What the tagger asks of a head, and the metrics that heads keep."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, Protocol

import torch
from allennlp.common import Registrable
from allennlp.data import Vocabulary
from allennlp.nn.util import dist_reduce_sum
from allennlp.training.metrics import Metric

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.vocabulary import label_names, label_namespace
from at_allennlp.decoding.labels import Tags, as_written
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.evaluation.scoring import TOTALS, count_totals, scores_of_totals
from at_allennlp.formats.tagged_text import Column
from at_allennlp.sentence import TAGS

logger = logging.getLogger(__name__)


class Distribution(Protocol):
    """A head's belief about a batch, for adversaries that need no labels."""

    def divergence_to(self, other: Any) -> torch.Tensor:
        """KL(self || other) as a mean over sentences, with `self` held constant."""


class Head(torch.nn.Module, Registrable):
    """Owns one column's labels, loss, decoding and metrics.

    A constructor may ask for `input_dim`, `vocab`, `serialization_dir` and `examples`: the training
    sentences, which are empty when a trained model is loaded. Calling a head with the encoder's
    states, (words, input_dim), and the batch gives the `scores` that its other methods take.
    `weight` multiplies its loss.
    """

    def __init__(self, column: Column, weight: float = 1.0) -> None:
        super().__init__()
        self.column, self.weight = column, weight
        spans = column.scheme is not None
        count, scores = partial(count_totals, spans=spans), partial(scores_of_totals, spans=spans)
        self.metric = CountedScores(count, TOTALS, scores)

    def loss(self, scores: Any, batch: SentenceBatch) -> torch.Tensor:
        """Minus the log-likelihood of the known gold values, as a mean over sentences."""
        raise NotImplementedError

    def predict(
        self, scores: Any, batch: SentenceBatch, confidences: bool = False, n_best: int = 0
    ) -> list[TaggedColumn]:
        raise NotImplementedError

    def distribution(self, scores: Any, batch: SentenceBatch) -> Distribution:
        raise NotImplementedError

    def gold(self, batch: SentenceBatch) -> list[Tags]:
        return batch.targets(
            self.column.name, "gold", lambda _, tags: as_written(self.column, tags)
        )

    def label_names(self) -> list[str]:
        """Every value that it can give, if those are a closed set."""
        return []

    def _learn_labels(self, vocab: Vocabulary, seen: Iterable[str]) -> list[str]:
        """The column's labels, once those `seen` are in the vocabulary."""
        # The labels of a lone column were counted with the words, under the vocabulary's settings.
        if self.column.name != TAGS or not label_names(vocab):
            commonest_first = [label for label, _ in Counter(sorted(seen)).most_common()]
            vocab.add_tokens_to_namespace(commonest_first, label_namespace(self.column.name))
        return label_names(vocab, self.column.name)


@cache
def warn_of_unseen(label: str) -> None:
    logger.warning("The label %r was not seen in training, so it always counts as a miss.", label)


class CountedScores(Metric):
    """Scores that follow from counts, which add up over batches and distributed workers.

    `count` takes gold and predicted values, and gives counts of those `names`.
    """

    def __init__(
        self, count: Callable[..., Counter[str]], names: Sequence[str], scores: Callable[..., Any]
    ) -> None:
        self._count, self._names, self._scores = count, names, scores
        self.reset()

    def __call__(self, predicted: Any, gold: Any) -> None:
        self._counts.update(self._count(gold, predicted))

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        counts = self._counts
        if reset:
            # Only at an epoch's end are all distributed workers sure to be here together.
            counts = Counter({name: dist_reduce_sum(counts[name]) for name in self._names})
            self.reset()
        return self._scores(counts)

    def reset(self) -> None:
        self._counts: Counter[str] = Counter()
