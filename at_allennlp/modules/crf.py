"""A linear-chain CRF's log partition, with its gradient. `scores` is (words, tags)."""

from typing import Any, NamedTuple

import torch
from allennlp.modules import ConditionalRandomField

from at_allennlp.data.tensors import on_device, on_host
from at_allennlp.decoding.chains import ChainScores, expected_pairs, forward_backward
from at_allennlp.words.packing import Packing

# Finite, because AllenNLP's CRF multiplies scores by a mask, and low enough to beat any real score.
RULED_OUT = -1e30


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
    if not packing.lengths.all():
        raise ValueError(f"A CRF needs a word in every sentence, got lengths {packing.lengths}.")
    return _LogPartition.apply(packing, scores, *chain)


class _LogPartition(torch.autograd.Function):
    """It runs on the host whatever the device, as its steps are too small for a GPU."""

    @staticmethod
    def forward(ctx: Any, packing: Packing, scores: torch.Tensor, *chain: torch.Tensor) -> Any:
        ctx.packing, ctx.chain = packing, Chain(*chain).arrays()
        arrays = forward_backward(on_host(scores, torch.float64), packing, ctx.chain)
        totals, ctx.prefixes, ctx.marginals = arrays
        return on_device(totals, scores.device)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        """Each score's gradient is how often it is expected to count."""
        packing = ctx.packing
        tags = ctx.marginals * on_host(gradient, torch.float64)[packing.owners, None]
        pairs = expected_pairs(ctx.prefixes, tags, packing, ctx.chain.transitions)
        firsts, lasts = tags[packing.starts].sum(0), tags[packing.bounds[1:] - 1].sum(0)
        return None, *(on_device(each, gradient.device) for each in (tags, pairs, firsts, lasts))
