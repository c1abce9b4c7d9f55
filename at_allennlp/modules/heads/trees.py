"""The head for dependency trees."""

from collections.abc import Sequence
from functools import cached_property

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.tensors import mask_of, on_device, on_host, pad, unpad
from at_allennlp.decoding import trees
from at_allennlp.decoding.labels import LabelSet, Tags
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.formats.tagged_text import Column
from at_allennlp.modules.crf import RULED_OUT
from at_allennlp.modules.heads.categorical import Categorical
from at_allennlp.modules.heads.head import Head
from at_allennlp.modules.lstm import FastDropout
from at_allennlp.sentence import ARCS, UNKNOWN_TAG, Sentence, split_arc
from at_allennlp.words.packing import Packing


@Head.register("trees")
class TreeHead(Head):
    """A graph-based parser, after Dozat and Manning (2017), for the column `arcs`.

    From a word's state, through `hidden_size` units, come its `Vectors`, each of `size` numbers.
    Every word learns its own choice of a head, and only decoding makes those into a tree.
    """

    def __init__(
        self,
        column: Column,
        input_dim: int,
        vocab: Vocabulary,
        hidden_size: int = 384,
        size: int = 96,
        dropout: float = 0.2,
        examples: Sequence[Sentence] = (),
        weight: float = 1.0,
    ) -> None:
        super().__init__(column, weight)
        if column.name != ARCS:
            raise ConfigurationError(f"The head trees is for the column {ARCS} alone.")
        arcs = [split_arc(arc) for each in examples for arc in each.columns[ARCS] if arc]
        # Every word needs some relation, even if training has none for its kind.
        for usual in [(0, "root"), (1, "dep")] if examples else []:
            if not any(bool(head) == usual[0] and own != UNKNOWN_TAG for head, own in arcs):
                arcs.append(usual)
        seen = (trees.relation_label(*arc) for arc in arcs if arc[1] != UNKNOWN_TAG)
        self.labels = LabelSet(self._learn_labels(vocab, seen))
        self.decoder = trees.TreeDecoder(self.labels.names)
        self.hidden = torch.nn.Linear(input_dim, hidden_size)
        self.dropout = FastDropout(dropout)
        self.projection = torch.nn.Linear(hidden_size, trees.DISTANCES + 4 * size)
        self.distances = torch.nn.Parameter(torch.zeros(trees.DISTANCES, size))
        self.relations = torch.nn.Linear(size, len(self.labels.names))

    def forward(self, states: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        """Each word's `Vectors`, side by side."""
        return self.projection(self.dropout(self.hidden(states).relu())).to(self.distances.dtype)

    def loss(self, scores: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        numbers, labels = numpy.concatenate(batch.targets(ARCS, "ids", self._to_ids)).T
        packing, belief = batch.packing, self.distribution(scores, batch)
        places = numpy.arange(packing.size)
        heads = numpy.where(numbers > 0, packing.starts[packing.owners] + numbers - 1, places)
        owners = belief.pieces.owners
        is_in_reach = (numbers >= 0) & (owners[heads] == owners)
        choices = numpy.where(is_in_reach, heads - belief.pieces.starts[owners], -1)
        return belief.of_heads.loss(choices) + belief.of_relations(heads).loss(labels)

    def _to_ids(self, _: Sequence[str], gold: Tags) -> numpy.ndarray:
        """(words, 2): the head's number and the label's id, each -1 if unknown."""
        arcs = [split_arc(arc) if arc else (-1, UNKNOWN_TAG) for arc in gold]
        labels = self.labels.to_ids([trees.relation_label(*arc) for arc in arcs])
        return numpy.column_stack([[head for head, _ in arcs], labels])

    def relation_weights(self) -> trees.RelationWeights:
        parts = self.distances, self.relations.weight, self.relations.bias
        return trees.RelationWeights(*map(on_host, parts))

    def predict(
        self, scores: torch.Tensor, batch: SentenceBatch, confidences: bool = False, n_best: int = 0
    ) -> list[TaggedColumn]:
        return self.decoder(on_host(scores), self.relation_weights(), batch.packing, confidences)

    def distribution(self, scores: torch.Tensor, batch: SentenceBatch) -> "_TreeDistribution":
        return _TreeDistribution(self, scores, batch.packing)


class _TreeDistribution:
    """Each word's choice of a head within its piece, and of a relation given the head."""

    def __init__(self, head: TreeHead, joined: torch.Tensor, packing: Packing) -> None:
        self._head, self._joined, self._sentences = head, joined, len(packing)
        self.pieces = trees.pieces_of(packing)
        # Without gradients this may be a target, and the weights may change before its use.
        self._settled = None if torch.is_grad_enabled() else self._likeliest()

    @cached_property
    def of_heads(self) -> Categorical:
        pieces, device, vectors = self.pieces, self._joined.device, trees.Vectors.of(self._joined)
        distances, queries, keys = (pad(part, pieces) for part in vectors[:3])
        classes = on_device(trees.classes_between(keys.size(1)), device)
        # (pieces, dependents, heads)
        scores = queries @ keys.transpose(1, 2)
        scores = scores + distances.gather(2, classes.expand_as(scores))
        scores = scores.masked_fill(~mask_of(pieces, device)[:, None], RULED_OUT)
        return Categorical(unpad(scores, pieces), self._sentences)

    def of_relations(self, heads: numpy.ndarray) -> Categorical:
        device, vectors = self._joined.device, trees.Vectors.of(self._joined)
        classes = trees.distance_classes(heads - numpy.arange(len(heads)))
        hidden = vectors.as_dependent + vectors.as_head.index_select(0, on_device(heads, device))
        hidden = hidden + self._head.distances.index_select(0, on_device(classes, device))
        scores = self._head.relations(hidden.relu()).to(hidden.dtype)
        misfits = on_device(self._head.decoder.misfits(heads), device)
        return Categorical(scores.masked_fill(misfits, RULED_OUT), self._sentences)

    def _likeliest(self) -> tuple[numpy.ndarray, Categorical]:
        heads = self.pieces.starts[self.pieces.owners] + self.of_heads.best()
        return heads, self.of_relations(heads)

    def divergence_to(self, other: "_TreeDistribution") -> torch.Tensor:
        """Relations are compared at the heads that this one finds likeliest."""
        heads, relations = self._settled or self._likeliest()
        of_heads = self.of_heads.divergence_to(other.of_heads)
        return of_heads + relations.divergence_to(other.of_relations(heads))
