"""Dropout whose mask costs little on a CPU."""

from typing import Any

import torch

from at_allennlp.kernels.arrays import dropped
from at_allennlp.modules.compiled import as_array, is_compiled_for


class _Dropped(torch.autograd.Function):
    """The mask is never stored: the backward pass works it out again from the seed."""

    @staticmethod
    def forward(ctx: Any, input: torch.Tensor, probability: float, seed: int) -> torch.Tensor:
        ctx.mask = probability, seed
        values = as_array(input)
        return torch.from_numpy(dropped(values.reshape(-1), *ctx.mask).reshape(values.shape))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        return _Dropped.apply(gradient, *ctx.mask), None, None


def drop(input: torch.Tensor, probability: float, training: bool) -> torch.Tensor:
    """Seeded from torch's generator, so saving and restoring its state repeats the masks."""
    if not (training and 0 < probability < 1 and is_compiled_for(input)):
        return torch.nn.functional.dropout(input, probability, training)
    return _Dropped.apply(input, probability, int(torch.randint(2**62, ())))


class FastDropout(torch.nn.Dropout):
    """torch's `Dropout`, with other masks."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return drop(input, self.p, self.training)
