"""Where each sequence lies when a batch is laid end to end, without padding."""

from collections.abc import Sequence
from functools import cached_property
from typing import Union

import numpy
import torch


def on_device(array: numpy.ndarray, device: torch.device) -> torch.Tensor:
    # Without non_blocking, each small copy waits for everything queued on the GPU.
    return torch.from_numpy(array).to(device, non_blocking=True)


class Layout:
    """The lengths of sequences (sentences of words, or words of characters) in one flat tensor."""

    def __init__(self, lengths: Union[Sequence[int], numpy.ndarray]) -> None:
        self.lengths = numpy.asarray(lengths, dtype=numpy.int64)
        self.bounds = numpy.zeros(len(self.lengths) + 1, dtype=numpy.int64)
        numpy.cumsum(self.lengths, out=self.bounds[1:])
        self.starts = self.bounds[:-1]
        self.size = int(self.bounds[-1])

    @classmethod
    def of_mask(cls, mask: torch.Tensor) -> "Layout":
        return cls(mask.sum(-1).cpu().numpy())

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def owners(self) -> numpy.ndarray:
        """The sequence that each position belongs to."""
        return numpy.repeat(numpy.arange(len(self)), self.lengths)

    @cached_property
    def longest_first(self) -> numpy.ndarray:
        """The sequences that are not empty, by falling length."""
        return numpy.argsort(-self.lengths, kind="stable")[: numpy.count_nonzero(self.lengths)]

    def mask(self, device: torch.device, width: int = 0) -> torch.Tensor:
        positions = numpy.arange(width or self.lengths.max())
        return on_device(positions < self.lengths[:, None], device)

    def pad(self, flat: torch.Tensor, width: int = 0, fill: float = 0) -> torch.Tensor:
        """(positions, ...) -> (sequences, width, ...), with `fill` after each sequence."""
        width = width or int(self.lengths.max())
        padded = flat.new_full((len(self) * width, *flat.shape[1:]), fill)
        padded = padded.index_copy(0, self._places(width, flat.device), flat)
        return padded.view(len(self), width, *flat.shape[1:])

    def unpad(self, padded: torch.Tensor) -> torch.Tensor:
        return padded.flatten(0, 1).index_select(0, self._places(padded.size(1), padded.device))

    def sum(self, flat: torch.Tensor) -> torch.Tensor:
        """(positions,) -> (sequences,)"""
        owners = on_device(self.owners, flat.device)
        return flat.new_zeros(len(self)).index_add(0, owners, flat)

    def split(self, flat: list) -> list[list]:
        bounds = self.bounds.tolist()
        return [flat[bounds[index] : bounds[index + 1]] for index in range(len(self))]

    def _places(self, width: int, device: torch.device) -> torch.Tensor:
        places = self.owners * width + numpy.arange(self.size) - self.starts[self.owners]
        return on_device(places, device)
