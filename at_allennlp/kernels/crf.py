"""Linear-chain recursions over sentences laid end to end.

`scores` is (words, tags) and `bounds` is (sentences + 1,). `transitions[i, j]` scores tag j after
tag i; `start` and `end` score a sentence's first and last tags. Any of these three may be -inf.
Sums are in float64. No sentence is empty.
"""

import numpy
from numpy import inf, ndarray

from at_allennlp.kernels.compiler import kernel
from at_allennlp.kernels.jobs import handing_over

# A sum of probabilities under this may have lost terms to underflow, and is redone in log space.
_TINY = 1e-200


@kernel
def _softmax(first: ndarray, second: ndarray, out: ndarray) -> float:
    """out = softmax(first + second). Returns the log of its normaliser."""
    peak, total = -inf, 0.0
    for i in range(len(out)):
        peak = max(peak, first[i] + second[i])
    if peak == -inf:
        out[:] = 0
        return -inf
    for i in range(len(out)):
        exponent = first[i] + second[i] - peak
        out[i] = 0 if exponent == -inf else numpy.exp(exponent)
        total += out[i]
    for i in range(len(out)):
        out[i] /= total
    return peak + numpy.log(total)


@kernel
def _dot(first: ndarray, second: ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def forward(
    scores: ndarray, bounds: ndarray, transitions: ndarray, start: ndarray, end: ndarray
) -> tuple[ndarray, ndarray]:
    """Each sentence's log partition, and the log weight of all prefixes ending at (word, tag)."""
    tags = scores.shape[1]
    into = numpy.ascontiguousarray(transitions.T)
    shift = into.max()
    factors = numpy.exp(into - shift)
    prefixes = numpy.empty(scores.shape)
    log_partitions = numpy.empty(len(bounds) - 1)
    shares, scratch, zeros = numpy.empty(tags), numpy.empty(tags), numpy.zeros(tags)
    for sentence in range(len(log_partitions)):
        first, stop = bounds[sentence], bounds[sentence + 1]
        prefixes[first] = start + scores[first]
        for word in range(first + 1, stop):
            base = _softmax(prefixes[word - 1], zeros, shares) + shift
            for tag in range(tags):
                if scores[word, tag] == -inf:
                    prefixes[word, tag] = -inf
                    continue
                total = _dot(shares, factors[tag])
                if total > _TINY:
                    arriving = base + numpy.log(total)
                else:
                    arriving = _softmax(prefixes[word - 1], into[tag], scratch)
                prefixes[word, tag] = arriving + scores[word, tag]
        log_partitions[sentence] = _softmax(prefixes[stop - 1], end, scratch)
    return log_partitions, prefixes


@kernel
def expected_counts(
    prefixes: ndarray, bounds: ndarray, transitions: ndarray, end: ndarray, weights: ndarray
) -> tuple[ndarray, ndarray]:
    """The tags' marginals and the summed marginals of tag pairs, each sentence times its weight.

    These are the gradients of the log partition for `scores` and `transitions`.
    """
    tags = prefixes.shape[1]
    into = numpy.ascontiguousarray(transitions.T)
    factors = numpy.exp(into - into.max())
    marginals, pairs = numpy.zeros(prefixes.shape), numpy.zeros((tags, tags))
    shares, before, zeros = numpy.empty(tags), numpy.empty(tags), numpy.zeros(tags)
    for sentence in range(len(weights)):
        first, last = bounds[sentence], bounds[sentence + 1] - 1
        _softmax(prefixes[last], end, marginals[last])
        marginals[last] *= weights[sentence]
        for word in range(last, first, -1):
            _softmax(prefixes[word - 1], zeros, shares)
            for tag in range(tags):
                mass = marginals[word, tag]
                if mass == 0:
                    continue
                # before / total is the distribution of the previous tag, given this one.
                total = 0.0
                for previous in range(tags):
                    before[previous] = shares[previous] * factors[tag, previous]
                    total += before[previous]
                if total > _TINY:
                    mass /= total
                else:
                    _softmax(prefixes[word - 1], into[tag], before)
                for previous in range(tags):
                    pairs[tag, previous] += mass * before[previous]
                    marginals[word - 1, previous] += mass * before[previous]
    return marginals, numpy.ascontiguousarray(pairs.T)


@kernel
def add_gradients(
    prefixes: ndarray,
    bounds: ndarray,
    transitions: ndarray,
    end: ndarray,
    weights: ndarray,
    gradients: tuple[ndarray, ndarray, ndarray, ndarray],
) -> None:
    """Those of the weighted log partitions, for `scores`, `transitions`, `start` and `end`."""
    d_scores, d_transitions, d_start, d_end = gradients
    marginals, pairs = expected_counts(prefixes, bounds, transitions, end, weights)
    for tag in range(len(end)):
        for word in range(len(marginals)):
            d_scores[word, tag] += marginals[word, tag]
        for following in range(len(end)):
            d_transitions[tag, following] += pairs[tag, following]
        for sentence in range(len(weights)):
            d_start[tag] += marginals[bounds[sentence], tag]
            d_end[tag] += marginals[bounds[sentence + 1] - 1, tag]


@kernel
def viterbi(
    scores: ndarray, bounds: ndarray, transitions: ndarray, start: ndarray, end: ndarray
) -> tuple[ndarray, ndarray]:
    """The best tag of each word, and each sentence's score."""
    tags = scores.shape[1]
    best = numpy.empty(scores.shape)
    path, totals = numpy.empty(len(scores), numpy.int64), numpy.empty(len(bounds) - 1)
    for sentence in range(len(totals)):
        first, last = bounds[sentence], bounds[sentence + 1] - 1
        best[first] = start + scores[first]
        for word in range(first + 1, last + 1):
            row = best[word]
            row[:] = -inf
            for previous in range(tags):
                so_far = best[word - 1, previous]
                for tag in range(tags):
                    candidate = so_far + transitions[previous, tag]
                    row[tag] = candidate if candidate > row[tag] else row[tag]
            for tag in range(tags):
                row[tag] += scores[word, tag]
        # Finding each predecessor again costs less than keeping pointers for every tag.
        onward = end.copy()
        for word in range(last, first - 1, -1):
            choice = 0
            for tag in range(1, tags):
                if best[word, tag] + onward[tag] > best[word, choice] + onward[choice]:
                    choice = tag
            path[word] = choice
            for tag in range(tags):
                onward[tag] = transitions[tag, choice]
        totals[sentence] = best[last, path[last]] + end[path[last]]
    return path, totals


_forward_call = handing_over(forward)
_gradients_call = handing_over(add_gradients)


@kernel
def describe_forward(slot: ndarray, arguments: tuple) -> None:
    _forward_call(slot, arguments)


@kernel
def describe_gradients(slot: ndarray, arguments: tuple) -> None:
    _gradients_call(slot, arguments)
