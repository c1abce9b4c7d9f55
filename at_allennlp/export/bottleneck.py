"""Two thin matrices in place of a wide one, where that hardly moves a model's scores."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

import numpy
import scipy.fft
import torch

from at_allennlp.export.calibration import GateUsage, Place

# Of the wide matrix's products. With fewer there is little left to gain, and with more a second
# call takes what was saved.
_LEAST_SHARE, _LARGEST_SHARE = 0.3, 0.7
_WIDTH_STEP = 16  # Integer products take as long for a part of this as for the whole.
_DEVIATIONS = 5  # A value in the middle is clipped beyond so many.
_FLOOR = 1e-3  # of the mean eigenvalue, for what the calibration happened not to meet


class Bottleneck(NamedTuple):
    """`weight @ x` is about `up @ (down @ x + shift) + offset`.

    The values in the middle lie between -1 and 1.
    """

    down: torch.Tensor
    shift: torch.Tensor
    up: torch.Tensor
    offset: torch.Tensor


class Narrowing(NamedTuple):
    """Gives each matrix of an LSTM its narrowest bottleneck, or None if that would save no time.

    Each may move the scores of doubtful labels by `tolerance`, as a root mean square.
    """

    usage: Mapping[Place, GateUsage]
    tolerance: float

    def of_step(self, weight: torch.Tensor, place: Place) -> Optional[Bottleneck]:
        """`weight` is for the last columns of the gates' operand, or for all of them."""
        usage = self.usage[place].of_columns(slice(-weight.size(1), None))
        return self._narrowest(weight, usage, products_of_each=sum(weight.shape))

    def of_entrance(self, weights: Sequence[torch.Tensor]) -> Optional[Bottleneck]:
        """One for the first layer's inputs in all directions. Its middle is kept for each word."""
        weight = torch.vstack(list(weights))
        each = [self.usage[0, direction].sensitivity for direction in range(len(weights))]
        usage = self.usage[0, 0].of_columns(slice(weight.size(1)))
        usage = usage._replace(sensitivity=torch.block_diag(*each))
        return self._narrowest(weight, usage, products_of_each=len(weight))

    def _narrowest(
        self, weight: torch.Tensor, usage: GateUsage, products_of_each: int
    ) -> Optional[Bottleneck]:
        wide = weight.detach().cpu().double()
        gates, from_gates = _roots(usage.sensitivity)
        spread, from_spread = _roots(usage.covariance)
        # Between these roots, a matrix's squared error is that of the scores.
        left, sizes, right = torch.linalg.svd(gates @ wide @ spread, full_matrices=False)
        errors = sizes.square().flip(0).cumsum(0).sqrt()  # of leaving out the last 1, 2, ...
        break_even = wide.numel() / products_of_each
        needed = max(int((errors > self.tolerance).sum()), _LEAST_SHARE * break_even)
        width = _WIDTH_STEP * math.ceil(needed / _WIDTH_STEP)
        if width > min(_LARGEST_SHARE * break_even, len(sizes)):
            return None
        # Components of very different sizes would round badly, so each value gets a part of all.
        mixing = torch.from_numpy(scipy.fft.dct(numpy.eye(width), norm="ortho"))
        halves = sizes[:width].sqrt().clamp(min=1e-12)
        down = mixing * halves @ right[:width]
        limits = _DEVIATIONS * down.norm(dim=1)
        down = down @ from_spread / limits[:, None]
        up = from_gates @ left[:, :width] * halves @ mixing.T * limits
        parts = down, -down @ usage.mean, up, wide @ usage.mean
        return Bottleneck(*(part.to(weight) for part in parts))


def _roots(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The square root of a covariance, and its inverse."""
    values, vectors = torch.linalg.eigh(matrix)
    roots = (values.clamp(min=0) + _FLOOR * values.mean() + 1e-20).sqrt()
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
