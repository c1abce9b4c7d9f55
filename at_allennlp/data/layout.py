"""Moving between flat tensors, where sequences lie end to end, and padded ones."""

import numpy
import torch

from at_allennlp.words.packing import Packing


def on_device(array: numpy.ndarray, device: torch.device) -> torch.Tensor:
    # Without non_blocking, each small copy waits for everything queued on the GPU.
    return torch.from_numpy(array).to(device, non_blocking=True)


class Layout(Packing):
    """A `Packing` for tensors."""

    @classmethod
    def of_mask(cls, mask: torch.Tensor) -> "Layout":
        return cls(mask.sum(-1).cpu().numpy())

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

    def _places(self, width: int, device: torch.device) -> torch.Tensor:
        places = self.owners * width + numpy.arange(self.size) - self.starts[self.owners]
        return on_device(places, device)
