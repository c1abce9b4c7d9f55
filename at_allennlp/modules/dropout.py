"""Dropout whose mask costs little on a CPU."""

import torch

from at_allennlp.kernels.arrays import dropout_mask
from at_allennlp.modules.compiled import is_compiled_for


def drop(input: torch.Tensor, probability: float, training: bool) -> torch.Tensor:
    """Seeded from torch's generator, so saving and restoring its state repeats the masks."""
    if not (training and 0 < probability < 1 and is_compiled_for(input)):
        return torch.nn.functional.dropout(input, probability, training)
    mask = dropout_mask(input.numel(), probability, int(torch.randint(2**62, ())))
    return input * torch.from_numpy(mask.reshape(input.shape))


class FastDropout(torch.nn.Dropout):
    """torch's `Dropout`, with other masks."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return drop(input, self.p, self.training)
