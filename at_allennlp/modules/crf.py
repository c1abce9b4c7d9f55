"""The linear-chain CRF on flat words: compiled on a CPU, batched in torch elsewhere."""

from functools import reduce
from typing import Any, NamedTuple, Optional

import numpy
import torch
from allennlp.modules import ConditionalRandomField

from at_allennlp.data.layout import Layout, on_device
from at_allennlp.decoding.chains import ChainScores
from at_allennlp.kernels import crf as kernels
from at_allennlp.kernels.second_core import run_both
from at_allennlp.modules.compiled import as_array, is_compiled_for, uses_second_core

# Finite, because AllenNLP's CRF multiplies scores by a mask, and low enough to beat any real score.
RULED_OUT = -1e30
_NEVER = numpy.float32(-numpy.inf)
_MOST_TERMS_AT_ONCE = 30_000_000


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
        return ChainScores(*(as_array(part.cpu().double()) for part in self))


class _LogPartition(torch.autograd.Function):
    """Of all paths; given `allowed`, less that of the paths through the allowed tags."""

    @staticmethod
    def forward(
        ctx: Any,
        layout: Layout,
        allowed: Optional[numpy.ndarray],
        scores: torch.Tensor,
        *chain: torch.Tensor,
    ) -> Any:
        ctx.bounds, values = layout.bounds, as_array(scores)
        ctx.chain = [as_array(part).astype(numpy.float64) for part in chain]
        calls = [(values, ctx.bounds, *ctx.chain)]
        if allowed is not None:
            calls.append((numpy.where(allowed, values, _NEVER), ctx.bounds, *ctx.chain))
        results = run_both(kernels.forward, kernels.describe_forward, calls, uses_second_core())
        (totals, *subtracted), ctx.prefixes = zip(*results)
        return torch.from_numpy(totals - sum(subtracted))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        weights, (transitions, _, end) = as_array(gradient), ctx.chain
        calls, totals = [], []
        for prefixes, signed in zip(ctx.prefixes, (weights, -weights)):
            totals.append(tuple(numpy.zeros(like.shape) for like in (prefixes, *ctx.chain)))
            calls.append((prefixes, ctx.bounds, transitions, end, signed, totals[-1]))
        run_both(kernels.add_gradients, kernels.describe_gradients, calls, uses_second_core())
        sums = (reduce(numpy.add, parts).astype(numpy.float32) for parts in zip(*totals))
        return None, None, *map(torch.from_numpy, sums)


def _check(scores: torch.Tensor, layout: Layout, chain: Chain) -> None:
    # The kernels check no bounds.
    expected = (layout.size, len(chain.start))
    if scores.shape != expected:
        raise ValueError(f"Expected scores of shape {expected}, got {tuple(scores.shape)}.")
    if not layout.lengths.all():
        raise ValueError(f"A CRF needs a word in every sentence, got lengths {layout.lengths}.")


def log_partition(scores: torch.Tensor, layout: Layout, chain: Chain) -> torch.Tensor:
    """(sentences,) in float64, since losses are small differences of these."""
    _check(scores, layout, chain)
    if is_compiled_for(scores, chain.transitions):
        return _LogPartition.apply(layout, None, scores, *chain)
    return _log_partition_in_torch(scores, layout, chain)


def compiled_loss(
    scores: torch.Tensor, layout: Layout, chain: Chain, allowed: numpy.ndarray
) -> Optional[torch.Tensor]:
    """For each sentence, -log P(a path through `allowed` tags), if the kernels can give it."""
    _check(scores, layout, chain)
    if is_compiled_for(scores, chain.transitions):
        return _LogPartition.apply(layout, allowed, scores, *chain)
    return None


def _log_partition_in_torch(scores: torch.Tensor, layout: Layout, chain: Chain) -> torch.Tensor:
    padded, transitions = layout.pad(scores.double()), chain.transitions.double()
    tags = len(transitions)
    if padded.numel() * tags**2 <= _MOST_TERMS_AT_ONCE:
        lasts = _last_prefixes_by_halving(padded, layout, transitions, chain.start)
    else:
        first, *steps = padded.unbind(1)  # each (sentences, tags)
        prefixes = [chain.start + first]
        for step in steps:
            prefixes.append((prefixes[-1].unsqueeze(2) + transitions).logsumexp(1) + step)
        places = torch.from_numpy(layout.lengths - 1), torch.arange(len(layout))
        lasts = torch.stack(prefixes)[places]
    return (lasts + chain.end).logsumexp(1)


def _last_prefixes_by_halving(
    padded: torch.Tensor, layout: Layout, transitions: torch.Tensor, start: torch.Tensor
) -> torch.Tensor:
    """Multiplies neighbouring steps' matrices: more arithmetic, but log2(words) rounds."""
    first = (start + padded[:, :1]).unsqueeze(2).expand(-1, -1, len(start), -1)
    # (sentences, words, previous tag, tag); all rows of the first word's matrix are alike.
    steps = torch.cat([first, transitions + padded[:, 1:, None]], dim=1)
    identity = torch.full_like(transitions, RULED_OUT).fill_diagonal_(0)
    steps = torch.where(layout.mask(padded.device)[:, :, None, None], steps, identity)
    while steps.size(1) > 1:
        if steps.size(1) % 2:
            steps = torch.cat([steps, identity.expand(len(steps), 1, -1, -1)], dim=1)
        steps = (steps[:, 0::2].unsqueeze(4) + steps[:, 1::2].unsqueeze(2)).logsumexp(3)
    return steps[:, 0, 0]


def viterbi(scores: torch.Tensor, layout: Layout, chain: Chain) -> tuple[list[int], list[float]]:
    """Each word's tag on the best path, and each sentence's score."""
    _check(scores, layout, chain)
    if is_compiled_for(scores, chain.transitions):
        path, totals = kernels.viterbi(as_array(scores), layout.bounds, *chain.arrays())
        return path.tolist(), totals.tolist()
    return _viterbi_in_torch(scores.detach(), layout, chain)


def _viterbi_in_torch(
    scores: torch.Tensor, layout: Layout, chain: Chain
) -> tuple[list[int], list[float]]:
    steps = layout.pad(scores.double()).unbind(1)
    running = layout.mask(scores.device).unsqueeze(2).unbind(1)
    unchanged = torch.arange(scores.size(1), device=scores.device)
    best, pointers = chain.start + steps[0], []
    for step, is_word in zip(steps[1:], running[1:], strict=True):
        arriving, previous = (best.unsqueeze(2) + chain.transitions).max(1)
        best = torch.where(is_word, arriving + step, best)
        pointers.append(torch.where(is_word, previous, unchanged))
    totals, last = (best + chain.end).max(1, keepdim=True)
    path = [last]
    for previous in reversed(pointers):
        path.append(previous.gather(1, path[-1]))
    return layout.unpad(torch.cat(path[::-1], 1)).tolist(), totals.squeeze(1).tolist()


class FastConditionalRandomField(ConditionalRandomField):
    """AllenNLP's CRF, with the same arguments, weights and results. Masked words are skipped."""

    def forward(
        self, inputs: torch.Tensor, tags: torch.Tensor, mask: Optional[torch.Tensor] = None
    ) -> torch.Tensor:
        """The log-likelihood, summed over the batch."""
        mask = self._real_words(inputs, mask)
        layout, scores, gold, chain = Layout.of_mask(mask), inputs[mask], tags[mask], Chain.of(self)
        log_partitions = log_partition(scores, layout, chain)
        joined = on_device(layout.owners[1:] == layout.owners[:-1], gold.device)
        gold_terms = (
            scores.gather(1, gold.unsqueeze(1)),
            chain.transitions[gold[:-1][joined], gold[1:][joined]],
            chain.start[gold[torch.from_numpy(layout.starts)]],
            chain.end[gold[torch.from_numpy(layout.bounds[1:] - 1)]],
        )
        gold_score = sum(term.double().sum() for term in gold_terms)
        return (gold_score - log_partitions.sum()).to(self.transitions.dtype)

    def viterbi_tags(
        self, logits: torch.Tensor, mask: Optional[torch.Tensor] = None, top_k: Optional[int] = None
    ) -> list:
        if top_k is not None:
            return super().viterbi_tags(logits, mask, top_k)
        mask = self._real_words(logits, mask)
        layout, chain = Layout.of_mask(mask), Chain.of(self).constrained(self._constraint_mask)
        path, totals = viterbi(logits[mask], layout, chain)
        return list(zip(layout.split(path), totals, strict=True))

    @staticmethod
    def _real_words(scores: torch.Tensor, mask: Optional[torch.Tensor]) -> torch.Tensor:
        return scores.new_ones(scores.shape[:2], dtype=torch.bool) if mask is None else mask.bool()
