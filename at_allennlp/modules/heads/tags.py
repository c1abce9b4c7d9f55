"""The head for tags and spans."""

from collections.abc import Sequence
from typing import Any, Optional

import numpy
import torch
from allennlp.common import Lazy
from allennlp.data import Vocabulary
from allennlp.modules.conditional_random_field.conditional_random_field import allowed_transitions

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.tensors import on_host
from at_allennlp.decoding.decoder import best_tags
from at_allennlp.decoding.labels import LabelSet, Tags, labels_needed
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.formats.tagged_text import Column
from at_allennlp.modules.heads.decoders import Decoder, TagDistribution
from at_allennlp.modules.heads.head import Head, warn_of_unseen
from at_allennlp.modules.heads.seen_labels import SeenLabels
from at_allennlp.sentence import TAGS, Sentence


@Head.register("crf")
class CrfHead(Head):
    """Scores whole sequences of tags. Spans are learnt as BIOUL, and come out well formed.

    `decoder` and `span_margin` are by default the model's. In training the label O gets a head
    start of `span_margin`, so that a span must win by that much, and fewer are missed afterwards.
    """

    _head_start: torch.Tensor

    def __init__(
        self,
        column: Column,
        input_dim: int,
        vocab: Vocabulary,
        decoder: Optional[Lazy[Decoder]] = None,
        examples: Sequence[Sentence] = (),
        serialization_dir: Optional[str] = None,
        weight: float = 1.0,
        span_margin: float = 0.0,
    ) -> None:
        super().__init__(column, weight)
        needed = (labels_needed(each.columns[column.name], column.scheme) for each in examples)
        names = self._learn_labels(vocab, (label for labels in needed for label in labels))
        self.labels = LabelSet(names, column.scheme)
        constraints = None
        if column.scheme is not None:
            constraints = allowed_transitions("BIOUL", dict(enumerate(names)))
        self.projection = torch.nn.Linear(input_dim, len(names))
        head_start = [span_margin if column.scheme and name == "O" else 0.0 for name in names]
        self.register_buffer("_head_start", torch.tensor(head_start), persistent=False)
        # Removing the CRF leaves a softmax.
        decoder = decoder or Lazy(Decoder.by_name("softmax"))
        self.decoder = decoder.construct(num_tags=len(names), constraints=constraints)
        self.seen = None
        if column.name != TAGS and column.scheme is None:  # One column is the paper's model.
            self.seen = SeenLabels(
                column.name, len(names), self.labels.to_ids, examples, serialization_dir
            )

    def forward(self, states: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        """(words, labels)"""
        # Sums along a sentence overflow half precision.
        scores = self.projection(states).to(self.projection.weight.dtype)
        return scores if self.seen is None else self.seen(scores, batch)

    def loss(self, scores: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        name, original = self.column.name, batch.original or batch
        # Most edits keep the tags, and the original's sentences have their targets already.
        labelled = original if original.columns[name] == batch.columns[name] else batch
        allowed = numpy.concatenate(labelled.targets(name, "allowed", self._allowed))
        if self.training and not batch.is_taught:  # A teacher has had a margin of its own.
            scores = scores + self._head_start
        losses = self.decoder.negative_log_likelihood(scores, batch.packing, allowed)
        return losses.mean().to(scores.dtype)

    def _allowed(self, _: Any, gold: Tags) -> numpy.ndarray:
        scheme = self.column.scheme
        for label in set(labels_needed(gold, scheme)).difference(self.labels.ids):
            warn_of_unseen(label[2:] if scheme else label)
        return self.labels.allowed(gold)

    def predict(
        self, scores: torch.Tensor, batch: SentenceBatch, confidences: bool = False, n_best: int = 0
    ) -> list[TaggedColumn]:
        chain = self.decoder.decoding_chain().arrays()
        return best_tags(
            on_host(scores),
            batch.packing,
            chain,
            self.labels,
            confidences,
            n_best,
            batch.min_probability,
        )

    def distribution(self, scores: torch.Tensor, batch: SentenceBatch) -> TagDistribution:
        return TagDistribution(self.decoder, scores, batch.packing)

    def label_names(self) -> list[str]:
        return self.labels.spellings()
