"""The tree decoder, against a search through every tree."""

import sys
import tracemalloc
from itertools import product

import numpy
import pytest

from at_allennlp.decoding import trees
from at_allennlp.errors import InputError
from at_allennlp.sentence import MAX_SENTENCE_WORDS, split_arc
from at_allennlp.words.packing import Packing

LABELS, SIZE = ["word:obj", "root:root", "word:nmod:poss"], 4


def decode(lengths, seed=0):
    draw = numpy.random.default_rng(seed)
    shapes = (trees.DISTANCES, SIZE), (len(LABELS), SIZE), len(LABELS)
    weights = trees.RelationWeights(*(draw.normal(size=shape) for shape in shapes))
    vectors = draw.normal(size=(sum(lengths), trees.DISTANCES + 4 * SIZE)).astype(numpy.float32)
    vectors[:, trees.DISTANCES // 2] += 2 * (seed % 2)  # Many words would then be roots.
    return vectors, trees.TreeDecoder(LABELS)(vectors, weights, Packing(lengths), True)


def is_tree(heads):
    reached = numpy.array([0, *heads])
    for _ in range(len(heads).bit_length()):
        reached = reached[reached]
    return list(heads).count(0) == 1 and not reached.any()


@pytest.mark.parametrize("seed", range(6))
def test_the_tree_is_the_best_with_one_root(seed):
    lengths = [4, 1, 5, 2, 3]
    vectors, results = decode(lengths, seed)
    for joined, result in zip(numpy.split(vectors, numpy.cumsum(lengths)), results):
        own, count = trees.Vectors.of(joined), len(joined)
        scores = own.queries @ own.keys.T
        scores += numpy.take_along_axis(own.distances, trees.classes_between(count), 1)
        best = max(
            filter(is_tree, product(range(count + 1), repeat=count)),
            key=lambda heads: sum(scores[i, h - 1 if h else i] for i, h in enumerate(heads)),
        )
        heads, relations = zip(*map(split_arc, result.tags))
        assert heads == best
        assert [relation == "root" for relation in relations] == [head == 0 for head in heads]
        assert all(0 < share <= 1 for share in result.confidences)


def test_the_longest_sentence_gets_one_tree_in_little_memory():
    tracemalloc.start()
    _, (_, longest, _) = decode([3, MAX_SENTENCE_WORDS, 2])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40e6  # A score for every pair would take 400 MB.
    assert is_tree([split_arc(arc)[0] for arc in longest.tags])
    assert sum(arc.endswith(":root") for arc in longest.tags) == 1
    assert longest.confidences.count(0) == MAX_SENTENCE_WORDS // trees.MOST_WORDS - 1


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ufal.chu_liu_edmonds", None)
    with pytest.raises(InputError, match="pip install ufal.chu_liu_edmonds"):
        trees.TreeDecoder(LABELS)
