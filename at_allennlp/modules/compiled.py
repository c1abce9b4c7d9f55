"""Handing tensors to the compiled kernels."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numpy
import torch

from at_allennlp.kernels.panels import BFLOAT16, BFLOAT16_IS_FASTER, FLOAT32
from at_allennlp.kernels.threads import SharedSetting, blas_on_one_thread

# Remembers how many threads torch had, while they are lent to the kernels.
_lent = SharedSetting(lambda: torch.get_num_threads(), torch.set_num_threads)
_this_thread = threading.local()
_may_round = ContextVar("may_round", default=False)

FULL_PRECISION = "AT_ALLENNLP_FLOAT32"  # an environment variable


def is_compiled_for(*tensors: torch.Tensor) -> bool:
    return all(tensor.type() == "torch.FloatTensor" for tensor in tensors)  # dense float32 on a CPU


def as_array(tensor: torch.Tensor) -> numpy.ndarray:
    return numpy.asarray(tensor.detach().numpy(), order="C")


def on_host(tensor: torch.Tensor) -> numpy.ndarray:
    """From any device and precision, in float32."""
    return as_array(tensor.float().cpu())


def uses_second_core() -> bool:
    return (_lent.saved if _lent.holders else torch.get_num_threads()) > 1


@contextmanager
def threads_lent_to_kernels() -> Iterator[None]:
    """Hold torch to one thread: its others spin while idle, on the core that the kernels need."""
    with _lent.held() as threads, blas_on_one_thread():
        # Each of Python's threads has its own count, and a new one starts from the last one set.
        is_nested = getattr(_this_thread, "lends", False)
        _this_thread.lends = True
        torch.set_num_threads(1)
        try:
            yield
        finally:
            _this_thread.lends = is_nested
            if not is_nested:
                torch.set_num_threads(threads)


@contextmanager
def bfloat16_where_faster() -> Iterator[None]:
    """In passes with gradients, the LSTMs may round the operands of their matrix products."""
    token = _may_round.set(BFLOAT16_IS_FASTER and not os.environ.get(FULL_PRECISION))
    try:
        yield
    finally:
        _may_round.reset(token)


def product_precision() -> numpy.ndarray:
    return BFLOAT16 if _may_round.get() and torch.is_grad_enabled() else FLOAT32


@cache
def keep_forks_on_one_thread() -> None:
    """A forked child would wait for ever on the OpenMP threads that its parent started."""
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
