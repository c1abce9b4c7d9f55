"""Handing tensors to the compiled kernels."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy
import torch

from at_allennlp.kernels.threads import blas_on_one_thread

# Set while torch's threads are lent to the kernels.
_lent_threads = 0


def is_compiled_for(*tensors: torch.Tensor) -> bool:
    return all(tensor.type() == "torch.FloatTensor" for tensor in tensors)  # dense float32 on a CPU


def as_array(tensor: torch.Tensor) -> numpy.ndarray:
    return tensor.data.contiguous().numpy()


def uses_second_core() -> bool:
    return max(_lent_threads, torch.get_num_threads()) > 1


@contextmanager
def threads_lent_to_kernels() -> Iterator[None]:
    """Hold torch to one thread: its others spin while idle, on the core that the kernels need."""
    global _lent_threads
    before, threads = _lent_threads, torch.get_num_threads()
    _lent_threads = max(before, threads)
    torch.set_num_threads(1)
    try:
        with blas_on_one_thread():
            yield
    finally:
        torch.set_num_threads(threads)
        _lent_threads = before
