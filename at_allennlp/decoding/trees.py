"""From the vectors of the head `trees` to each sentence's best dependency tree.

While a tree is worked out, heads are places among the batch's words, and a root heads itself.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy
from numpy import ndarray

from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.errors import InputError
from at_allennlp.words.packing import Packing, softmax

# Pairs of words grow with the square of a sentence, so a longer one is parsed in pieces.
MOST_WORDS = 500
_STEPS = numpy.array([1, 2, 3, 4, 5, 7, 10, 15, 25])  # where each class of distances begins
DISTANCES = 2 * len(_STEPS) + 1


def distance_classes(distances: ndarray) -> ndarray:
    """From 0, far to the left, to far to the right. The middle one is the root's."""
    return numpy.sign(distances) * _STEPS.searchsorted(abs(distances), "right") + len(_STEPS)


def classes_between(words: int) -> ndarray:
    """(dependents, heads)"""
    return distance_classes(numpy.arange(words) - numpy.arange(words)[:, None])


def pieces_of(sentences: Packing) -> Packing:
    places = numpy.arange(sentences.size) - sentences.starts[sentences.owners]
    return Packing(numpy.diff(numpy.flatnonzero(places % MOST_WORDS == 0), append=sentences.size))


def relation_label(head: int, relation: str) -> str:
    """A root's relations are learnt apart from the others, so that no other word gets one."""
    return f"{'word' if head else 'root'}:{relation}"


class Vectors(NamedTuple):
    """What the head makes of each word's state, as arrays or as tensors."""

    distances: Any  # its score for a head in each class of distances
    queries: Any  # times another word's key, its further score for that head
    keys: Any
    as_dependent: Any  # with its head's `as_head`, what its relation is chosen from
    as_head: Any

    @classmethod
    def of(cls, joined: Any) -> "Vectors":
        bounds = range(DISTANCES, joined.shape[-1] + 1, (joined.shape[-1] - DISTANCES) // 4)
        return cls(*(joined[..., start:end] for start, end in pairwise([0, *bounds])))


class RelationWeights(NamedTuple):
    """The layer that scores an arc's relations."""

    distances: ndarray  # (DISTANCES, size)
    weight: ndarray  # (labels, size)
    bias: ndarray


class TreeDecoder:
    """Finds the best tree with one root, and then each arc's relation among `labels`."""

    def __init__(self, labels: Sequence[str]) -> None:
        try:
            from ufal.chu_liu_edmonds import chu_liu_edmonds
        except ImportError:
            raise InputError(
                "A model with trees needs one more package: pip install ufal.chu_liu_edmonds"
            ) from None
        self._best_tree = chu_liu_edmonds
        self._relations = [label.partition(":")[2] for label in labels]
        self._is_of_root = numpy.array([label.startswith("root:") for label in labels])

    def misfits(self, heads: ndarray) -> ndarray:
        """(words, labels): the relations that a word with this head cannot have."""
        return (heads == numpy.arange(len(heads)))[:, None] != self._is_of_root

    def __call__(
        self, joined: ndarray, weights: RelationWeights, packing: Packing, confidences: bool
    ) -> list[TaggedColumn]:
        """A word's confidence is the probability of its head times that of its relation."""
        vectors, places = Vectors.of(joined), numpy.arange(packing.size)
        heads, shares = self._heads(vectors, pieces_of(packing), confidences)
        # The first piece's root takes on the others', for which the model has no probability.
        roots = numpy.flatnonzero(heads == places)
        owners = packing.owners[roots]
        heads[roots] = roots[owners.searchsorted(owners)]
        shares[roots] *= heads[roots] == roots

        hidden = vectors.as_dependent + vectors.as_head[heads]
        hidden += weights.distances[distance_classes(heads - places)]
        scores = hidden.clip(min=0) @ weights.weight.T + weights.bias
        scores[self.misfits(heads)] = -numpy.inf
        numbers = (heads - packing.starts[packing.owners] + 1) * (heads != places)
        arcs = zip(numbers.tolist(), scores.argmax(1).tolist())
        tags = packing.split([f"{head}:{self._relations[label]}" for head, label in arcs])
        if not confidences:
            return list(map(TaggedColumn, tags))
        shares *= softmax(scores).max(1)
        return list(map(TaggedColumn, tags, packing.split(shares.tolist())))

    def _heads(
        self, vectors: Vectors, pieces: Packing, confidences: bool
    ) -> tuple[ndarray, ndarray]:
        """Each word's head within its piece, and if asked the probability of that."""
        heads, shares = numpy.empty(pieces.size, numpy.int64), numpy.ones(pieces.size)
        classes = classes_between(pieces.lengths.max())
        for start, end in pairwise(pieces.bounds.tolist()):
            words, count = numpy.arange(end - start), end - start
            scores = vectors.queries[start:end] @ vectors.keys[start:end].T
            scores += vectors.distances[start:end][words[:, None], classes[:count, :count]]
            found = self._single_rooted(scores, words)
            heads[start:end] = start + found
            if confidences:
                shares[start:end] = softmax(scores)[words, found]
        return heads, shares

    def _single_rooted(self, scores: ndarray, words: ndarray) -> ndarray:
        # The library has the root as word 0, and takes NaN for no arc.
        graph = numpy.zeros((len(words) + 1, len(words) + 1))
        graph[1:, 1:], graph[1:, 0] = scores, scores.diagonal()
        numpy.fill_diagonal(graph, numpy.nan)
        heads = self._best_tree(graph)[0][1:]
        if heads.count(0) > 1:  # Make a second root cost more than it can gain. This is slower.
            graph[:, 0] -= 1 + 2 * abs(scores).max()
            heads = self._best_tree(graph)[0][1:]
        found = numpy.array(heads) - 1
        return numpy.where(found < 0, words, found)
