"""The one recursion that trains a linear-chain CRF: its log partition, with that one's gradient.

`scores` is (words, tags) and `bounds` is (sentences + 1,). `transitions[i, j]` scores tag j after
tag i; `start` and `end` score a sentence's first and last tags. No sentence is empty.

Numba renews its cache only when a function's own file changes, so all compiled code is in this one.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy
import torch
from allennlp.modules import ConditionalRandomField
from numpy import inf, ndarray

from at_allennlp.data.tensors import on_device, on_host
from at_allennlp.decoding.chains import ChainScores
from at_allennlp.words.packing import Packing

logger = logging.getLogger(__name__)

# Finite, because AllenNLP's CRF multiplies scores by a mask, and low enough to beat any real score.
RULED_OUT = -1e30
# A sum of probabilities under this may have lost terms to underflow, and is redone in log space.
_TINY = 1e-200


class Chain(NamedTuple):
    """The scores of tag pairs (previous, next), first tags and last tags."""

    transitions: torch.Tensor
    start: torch.Tensor
    end: torch.Tensor

    @classmethod
    def of(cls, crf: ConditionalRandomField) -> "Chain":
        if crf.include_start_end_transitions:
            return cls(crf.transitions, crf.start_transitions, crf.end_transitions)
        zeros = crf.transitions.new_zeros(crf.num_tags)
        return cls(crf.transitions, zeros, zeros)

    def constrained(self, permitted: torch.Tensor) -> "Chain":
        """`permitted` is AllenNLP's square mask, whose last two states are start and end."""
        masks = permitted[:-2, :-2], permitted[-2, :-2], permitted[:-2, -1]
        parts = zip(self, masks, strict=True)
        return Chain(*(part.detach().masked_fill(mask == 0, -torch.inf) for part, mask in parts))

    def arrays(self) -> ChainScores:
        return ChainScores(*(on_host(part, torch.float64) for part in self))


def log_partition(scores: torch.Tensor, packing: Packing, chain: Chain) -> torch.Tensor:
    """(sentences,) in float64, since losses are small differences of these."""
    # Compiled code checks no bounds.
    expected = (packing.size, len(chain.start))
    if scores.shape != expected:
        raise ValueError(f"Expected scores of shape {expected}, got {tuple(scores.shape)}.")
    if not packing.lengths.all():
        raise ValueError(f"A CRF needs a word in every sentence, got lengths {packing.lengths}.")
    return _LogPartition.apply(packing.bounds, scores, *chain)


class _LogPartition(torch.autograd.Function):
    """It runs on the host whatever the device, as its steps are too small for a GPU."""

    @staticmethod
    def forward(ctx: Any, bounds: ndarray, scores: torch.Tensor, *chain: torch.Tensor) -> Any:
        ctx.bounds, ctx.chain = bounds, Chain(*chain).arrays()
        totals, ctx.prefixes = _forward(on_host(scores, torch.float64), bounds, *ctx.chain)
        return on_device(totals, scores.device)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        bounds, chain, weights = ctx.bounds, ctx.chain, on_host(gradient, torch.float64)
        tags, pairs = _expected_counts(ctx.prefixes, bounds, chain.transitions, chain.end, weights)
        firsts, lasts = tags[bounds[:-1]].sum(0), tags[bounds[1:] - 1].sum(0)
        return None, *(on_device(each, gradient.device) for each in (tags, pairs, firsts, lasts))


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # Sums may be reordered and fused, but infinities and NaNs keep their meaning.
    options = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        _warn_of_no_cache()
        return numba.njit(function, **options)


@cache
def _warn_of_no_cache() -> None:
    logger.warning(
        "Numba has nowhere to keep compiled code, so every start compiles it again. Set "
        "NUMBA_CACHE_DIR to a folder that you can write to."
    )


@_compiled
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


@_compiled
def _dot(first: ndarray, second: ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@_compiled
def _forward(
    scores: ndarray, bounds: ndarray, transitions: ndarray, start: ndarray, end: ndarray
) -> tuple[ndarray, ndarray]:
    """Each sentence's log partition, and the log weight of all prefixes ending at (word, tag)."""
    tags = scores.shape[1]
    into = numpy.ascontiguousarray(transitions.T)
    shift = into.max()
    factors = numpy.exp(into - shift)
    prefixes = numpy.empty(scores.shape)
    log_partitions = numpy.empty(len(bounds) - 1)
    shares, spare, zeros = numpy.empty(tags), numpy.empty(tags), numpy.zeros(tags)
    for sentence in range(len(log_partitions)):
        first, stop = bounds[sentence], bounds[sentence + 1]
        prefixes[first] = start + scores[first]
        for word in range(first + 1, stop):
            base = _softmax(prefixes[word - 1], zeros, shares) + shift
            for tag in range(tags):
                if scores[word, tag] <= RULED_OUT:
                    prefixes[word, tag] = -inf
                    continue
                total = _dot(shares, factors[tag])
                if total > _TINY:
                    incoming = base + numpy.log(total)
                else:
                    incoming = _softmax(prefixes[word - 1], into[tag], spare)
                prefixes[word, tag] = incoming + scores[word, tag]
        log_partitions[sentence] = _softmax(prefixes[stop - 1], end, spare)
    return log_partitions, prefixes


@_compiled
def _expected_counts(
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
