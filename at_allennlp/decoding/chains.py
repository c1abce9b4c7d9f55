"""Recursions over a linear chain of labels, in NumPy, for all the sentences of a batch at once.

`scores` is (words, labels). `transitions[i, j]` scores label j after label i; `start` and `end`
score a sentence's first and last labels. Any of these three may be -inf. No sentence is empty.
"""

from typing import NamedTuple

import numpy
from more_itertools import triplewise
from numpy import inf, ndarray

from at_allennlp.words.packing import Packing

_MOST_TERMS_AT_ONCE = 200_000  # of (sentences, labels, labels), so that they stay in the cache
# A label further behind its word's best counts as this far, so that no word's weights all vanish.
# Sums stay exact while transitions differ by under 200; trained ones differ by a tenth of that.
_WIDEST_GAP = 500
_TINY = 1e-300


class ChainScores(NamedTuple):
    """What a CRF adds to the words' own scores, in float64."""

    transitions: ndarray
    start: ndarray
    end: ndarray


def best_path(scores: ndarray, packing: Packing, chain: ChainScores) -> ndarray:
    """Each word's label on its sentence's best path.

    Most words' best label leads by more than any neighbours could change. Only the others need a
    search, in which such a settled neighbour is just another score.
    """
    scores = scores.astype(numpy.float64)
    scores[packing.starts] += chain.start
    scores[packing.bounds[1:] - 1] += chain.end
    path = scores.argmax(1)
    is_open = _is_open(scores, path, chain.transitions)
    follows = numpy.ones(packing.size, bool)  # a word of its own sentence
    follows[packing.starts] = False
    follows_open = follows & numpy.roll(is_open, 1)
    firsts = numpy.flatnonzero(is_open & follows & ~follows_open)
    scores[firsts] += chain.transitions[path[firsts - 1]]
    lasts = numpy.flatnonzero(follows_open & ~is_open) - 1
    scores[lasts] += chain.transitions.T[path[lasts + 1]]
    searched = numpy.flatnonzero(is_open)
    if len(searched):
        starts = numpy.flatnonzero(~follows_open[searched])
        runs = Packing(numpy.diff(starts, append=len(searched)))
        path[searched] = _viterbi(scores[searched], runs, chain.transitions)
    return path


def _is_open(scores: ndarray, leaders: ndarray, transitions: ndarray) -> ndarray:
    """Whether a word has a rival that could overtake its leader, with or without neighbours."""
    most = transitions.max(0, initial=0) + transitions.max(1, initial=0)
    least = transitions.min(0, initial=0) + transitions.min(1, initial=0)
    worst = scores[numpy.arange(len(scores)), leaders] + least[leaders]
    contenders = numpy.flatnonzero(scores + most >= worst[:, None])
    return numpy.bincount(contenders // scores.shape[1], minlength=len(scores)) > 1


def _viterbi(best: ndarray, packing: Packing, transitions: ndarray) -> ndarray:
    """`best` comes as the words' scores, and is overwritten."""
    first, *later = packing.steps()
    at_once = max(_MOST_TERMS_AT_ONCE // transitions.size, 1)
    for words in later:
        for offset in range(0, len(words), at_once):
            part = words[offset : offset + at_once]
            # (previous label, label, sentence): NumPy is quickest with the longest axis last.
            terms = best[part - 1].T.copy()[:, None] + transitions[:, :, None]
            best[part] += terms.max(0).T

    # Finding each predecessor again costs less than keeping pointers for every label.
    path = numpy.empty(packing.size, numpy.int64)
    for words in reversed([first, *later]):
        path[words] = best[words].argmax(1)
        if words is not first:
            best[words - 1] += transitions.T[path[words]]
    return path


def forward_backward(
    scores: ndarray, packing: Packing, chain: ChainScores
) -> tuple[ndarray, ndarray, ndarray]:
    """Log partitions; labels' log probabilities given the words so far; and their marginals."""
    scores = scores.astype(numpy.float64)
    scores = scores.clip(min=scores.max(1, keepdims=True) - _WIDEST_GAP)
    scores[packing.starts] += chain.start
    scores[packing.bounds[1:] - 1] += chain.end
    peaks, shift = scores.max(1), chain.transitions.max()
    factors = numpy.exp(chain.transitions - shift)
    # Rows are in the order of the steps, so a step's words and those before them are two slices.
    steps = packing.steps()
    order, cuts = numpy.concatenate(steps), numpy.cumsum([0, *map(len, steps)]).tolist()
    links = [(slice(a, a + c - b), slice(b, c)) for a, b, c in triplewise(cuts)]

    prefixes = numpy.exp(scores - peaks[:, None])[order]
    incoming = numpy.ones_like(prefixes)
    for before, now in links:
        incoming[now] = prefixes[before] @ factors / prefixes[before].sum(1, keepdims=True)
        prefixes[now] *= incoming[now]
    totals = prefixes.sum(1)
    prefixes /= totals[:, None]
    marginals, incoming = prefixes.copy(), incoming.clip(min=_TINY)
    for before, now in reversed(links):
        marginals[before] *= (marginals[now] / incoming[now]) @ factors.T

    rows = order.argsort()
    sums = numpy.add.reduceat(numpy.log(totals[rows]) + peaks + shift, packing.starts)
    with numpy.errstate(divide="ignore"):  # A label that cannot be reached has the weight log 0.
        return sums - shift, numpy.log(prefixes[rows]), marginals[rows]


def expected_pairs(
    prefixes: ndarray, marginals: ndarray, packing: Packing, transitions: ndarray
) -> ndarray:
    """(labels, labels): how often each is expected before each, over all the sentences."""
    later = numpy.delete(numpy.arange(packing.size), packing.starts)
    before, factors = numpy.exp(prefixes[later - 1]), numpy.exp(transitions - transitions.max())
    return factors * (before.T @ (marginals[later] / (before @ factors)))


def path_probability(
    prefixes: ndarray, marginals: ndarray, transitions: ndarray, first: int, path: ndarray
) -> float:
    """The probability that the words from `first` on, within one sentence, have `path`."""
    probability = float(marginals[first + len(path) - 1, path[-1]])
    if len(path) == 1 or not probability:
        return probability
    # (steps, labels): the weight of each label, given the next one on the path
    before = prefixes[first : first + len(path) - 1] + transitions.T[path[1:]]
    chosen = before[numpy.arange(len(before)), path[:-1]]
    return probability * float(numpy.exp((chosen - numpy.logaddexp.reduce(before, axis=1)).sum()))


def best_paths(
    scores: ndarray, transitions: ndarray, start: ndarray, end: ndarray, count: int
) -> list[tuple[list[int], float]]:
    """One sentence's `count` best paths with their scores, best first; fewer if no more exist."""
    best = (start + scores[0])[:, None]  # (tags, ranks)
    pointers = []
    for word_scores in scores[1:]:
        # (tags, previous tags * ranks)
        candidates = (best[None] + transitions.T[:, :, None]).reshape(len(best), -1)
        kept = numpy.argsort(-candidates, axis=1, kind="stable")[:, :count]
        pointers.append(numpy.divmod(kept, best.shape[1]))
        best = numpy.take_along_axis(candidates, kept, axis=1) + word_scores[:, None]
    totals = (best + end[:, None]).ravel()
    paths = []
    for index in numpy.argsort(-totals, kind="stable")[:count]:
        if totals[index] == -inf:
            break
        tag, rank = divmod(int(index), best.shape[1])
        path = [tag]
        for previous_tags, previous_ranks in reversed(pointers):
            tag, rank = int(previous_tags[tag, rank]), int(previous_ranks[tag, rank])
            path.append(tag)
        paths.append((path[::-1], float(totals[index])))
    return paths
