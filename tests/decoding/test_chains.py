import itertools

import numpy
import pytest

from at_allennlp.decoding import chains
from at_allennlp.words.packing import Packing

LABELS = 3


def by_brute_force(scores, chain):
    def total(path):
        links = sum(chain.transitions[pair] for pair in itertools.pairwise(path))
        own = scores[range(len(path)), path].sum()
        return chain.start[path[0]] + own + links + chain.end[path[-1]]

    return max(itertools.product(range(LABELS), repeat=len(scores)), key=total)


@pytest.mark.parametrize("spread", [0.3, 3, 10, 1000])
@pytest.mark.parametrize("shift", [-5, 0, 5])
@pytest.mark.parametrize("forbids", [False, True])
def test_the_best_path_however_many_words_need_a_search(spread, shift, forbids):
    for seed in range(10):
        draw = numpy.random.default_rng(seed)
        packing = Packing(draw.integers(1, 6, size=8))
        scores = spread * draw.normal(size=(packing.size, LABELS)).astype(numpy.float32)
        transitions = shift + draw.normal(size=(LABELS, LABELS))
        chain = chains.ChainScores(transitions, *draw.normal(size=(2, LABELS)))
        if forbids:
            chain.transitions[0, 1] = chain.start[1] = chain.end[2] = -numpy.inf
        sentences = numpy.split(scores, packing.starts[1:])
        expected = [label for each in sentences for label in by_brute_force(each, chain)]
        assert chains.best_path(scores, packing, chain).tolist() == expected
