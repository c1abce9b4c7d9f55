"""Dropout whose mask costs little on a CPU."""

import torch

from at_allennlp.kernels.arrays import dropout_mask
from at_allennlp.modules.compiled import is_compiled_for


class FastDropout(torch.nn.Dropout):
    """Seeded from torch's generator, so saving and restoring its state repeats the masks."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not (self.training and 0 < self.p < 1 and is_compiled_for(input)):
            return super().forward(input)
        mask = dropout_mask(input.numel(), self.p, int(torch.randint(2**62, ())))
        return input * torch.from_numpy(mask).view(input.shape)
