"""Heads that choose each word's label by itself, at a cost linear in the number of labels."""

from collections.abc import Sequence
from typing import Any, Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.tensors import on_device, on_host
from at_allennlp.decoding.decoder import best_labels
from at_allennlp.decoding.labels import LabelSet, Tags, as_written
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.formats.labels.features import features_in
from at_allennlp.formats.tagged_text import Column
from at_allennlp.modules.heads.head import Head
from at_allennlp.modules.heads.seen_labels import SeenLabels
from at_allennlp.sentence import Sentence


class Categorical:
    """Independent choices: `scores` is (choices, options)."""

    def __init__(self, scores: torch.Tensor, sentences: int) -> None:
        self._scores, self._sentences = scores, sentences

    def loss(self, gold: numpy.ndarray) -> torch.Tensor:
        """-1 in `gold` is unknown."""
        targets = on_device(gold, self._scores.device)
        total = torch.nn.functional.cross_entropy(
            self._scores, targets, ignore_index=-1, reduction="sum"
        )
        return total / self._sentences

    def best(self) -> numpy.ndarray:
        return on_host(self._scores.argmax(1), torch.int64)

    def divergence_to(self, other: "Categorical") -> torch.Tensor:
        own, theirs = self._scores.detach().log_softmax(1), other._scores.log_softmax(1)
        return (own.exp() * (own - theirs)).sum() / self._sentences


@Head.register("softmax")
class SoftmaxHead(Head):
    """A softmax over the labels seen in training, for tag sets too large for a CRF."""

    def __init__(
        self,
        column: Column,
        input_dim: int,
        vocab: Vocabulary,
        examples: Sequence[Sentence] = (),
        serialization_dir: Optional[str] = None,
        weight: float = 1.0,
    ) -> None:
        super().__init__(column, weight)
        if column.scheme is not None:
            raise ConfigurationError(f"The column {column.name} has spans; give it the head crf.")
        seen = (
            tag for each in examples for tag in as_written(column, each.columns[column.name]) if tag
        )
        self.labels = LabelSet(self._learn_labels(vocab, seen))
        self.projection = torch.nn.Linear(input_dim, self._output_dim())
        self.seen = SeenLabels(
            column.name, len(self.labels.names), self._to_ids, examples, serialization_dir
        )

    def _output_dim(self) -> int:
        return len(self.labels.names)

    def forward(self, states: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        """(words, labels)"""
        return self.seen(self._label_scores(states).to(self.projection.weight.dtype), batch)

    def _label_scores(self, states: torch.Tensor) -> torch.Tensor:
        return self.projection(states)

    def loss(self, scores: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        ids = batch.targets(self.column.name, "ids", lambda _, gold: self._to_ids(gold))
        return self.distribution(scores, batch).loss(numpy.concatenate(ids))

    def _to_ids(self, gold: Tags) -> numpy.ndarray:
        return self.labels.to_ids(as_written(self.column, gold))

    def predict(
        self, scores: torch.Tensor, batch: SentenceBatch, confidences: bool = False, n_best: int = 0
    ) -> list[TaggedColumn]:
        return best_labels(on_host(scores), batch.packing, self.labels, confidences)

    def distribution(self, scores: torch.Tensor, batch: SentenceBatch) -> Categorical:
        return Categorical(scores, len(batch.packing))

    def label_names(self) -> list[str]:
        return self.labels.names


@Head.register("features")
class FeaturesHead(SoftmaxHead):
    """Chooses among the bundles of features seen in training, so it never gives an impossible one.

    A bundle's score is the sum of its features' scores. Each feature learns from every bundle that
    has it, and the weights grow with the number of features, not of bundles.
    """

    composition: torch.Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        matrix = _composition(self.labels.names)
        self.register_buffer("composition", matrix, persistent=False)
        self.bundle_bias = torch.nn.Parameter(torch.zeros(len(self.labels.names)))

    def _output_dim(self) -> int:
        return len(features_in(self.labels.names))

    def _label_scores(self, states: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.bundle_bias, self.projection(states), self.composition)


def _composition(bundles: Sequence[str]) -> torch.Tensor:
    """(features, bundles): 1 where a bundle has the feature, such as `Case=Nom`."""
    parts = [bundle.split("|") for bundle in bundles]
    rows = {feature: row for row, feature in enumerate(features_in(bundles))}
    matrix = torch.zeros(len(rows), len(bundles))
    for index, features in enumerate(parts):
        matrix[[rows[feature] for feature in features], index] = 1
    return matrix
