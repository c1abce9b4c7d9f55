"""Moving between arrays and tensors, and between sequences laid end to end and padded ones."""

import numpy
import torch

from at_allennlp.words.packing import Packing


def on_device(array: numpy.ndarray, device: torch.device) -> torch.Tensor:
    # Without non_blocking, each small copy waits for everything queued on the GPU.
    return torch.from_numpy(array).to(device, non_blocking=True)


def on_host(tensor: torch.Tensor, dtype: torch.dtype = torch.float32) -> numpy.ndarray:
    return tensor.detach().to("cpu", dtype).contiguous().numpy()


def packing_of(mask: torch.Tensor) -> Packing:
    return Packing(mask.sum(-1).cpu().numpy())


def mask_of(packing: Packing, device: torch.device, width: int = 0) -> torch.Tensor:
    positions = numpy.arange(width or packing.lengths.max())
    return on_device(positions < packing.lengths[:, None], device)


def pad(flat: torch.Tensor, packing: Packing, width: int = 0, fill: float = 0) -> torch.Tensor:
    """(positions, ...) -> (sequences, width, ...), with `fill` after each sequence."""
    width = width or int(packing.lengths.max())
    padded = flat.new_full((len(packing) * width, *flat.shape[1:]), fill)
    padded = padded.index_copy(0, _padded_places(packing, width, flat.device), flat)
    return padded.view(len(packing), width, *flat.shape[1:])


def unpad(padded: torch.Tensor, packing: Packing) -> torch.Tensor:
    """(sequences, width, ...) -> (positions, ...)"""
    places = _padded_places(packing, padded.size(1), padded.device)
    return padded.flatten(0, 1).index_select(0, places)


def _padded_places(packing: Packing, width: int, device: torch.device) -> torch.Tensor:
    steps = numpy.arange(packing.size) - packing.starts[packing.owners]
    return on_device(packing.owners * width + steps, device)
