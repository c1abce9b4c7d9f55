"""Running an LSTM's two directions on two cores, which torch's own threads fail to share."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Optional

import torch

_second_core: ContextVar[Optional[Executor]] = ContextVar("second_core", default=None)


@contextmanager
def a_core_for_each_direction() -> Iterator[None]:
    """Meanwhile torch keeps to one thread, as its idle ones would spin on the second core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) as worker:
        token = _second_core.set(worker if threads > 1 else None)
        try:
            yield
        finally:
            _second_core.reset(token)
            torch.set_num_threads(threads)


def side_by_side(
    function: Callable[..., torch.Tensor], calls: Sequence[Sequence[torch.Tensor]]
) -> Sequence[torch.Tensor]:
    """`function(*arguments)` for each of `calls`. In training, two may run at once."""
    worker = _second_core.get()
    if worker is None or len(calls) != 2 or not torch.is_grad_enabled():
        return [function(*arguments) for arguments in calls]
    return _OnTwoThreads.apply(worker, function, *calls[0], *calls[1])


class _OnTwoThreads(torch.autograd.Function):
    """Autograd goes through a graph on one thread, so each call gets a graph of its own."""

    @staticmethod
    def forward(ctx: Any, worker: Executor, function: Callable[..., Any], *tensors: Any) -> Any:
        leaves = [tensor.detach().requires_grad_() for tensor in tensors]
        ctx.worker, ctx.half = worker, len(leaves) // 2
        second = worker.submit(function, *leaves[ctx.half :])
        with torch.enable_grad():
            outputs = function(*leaves[: ctx.half]), second.result()
        ctx.save_for_backward(*outputs, *leaves)
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        first, second, *leaves = ctx.saved_tensors
        # The graphs are freed with the saved tensors, unless the caller retains those.
        grad = partial(torch.autograd.grad, retain_graph=True)
        of_second = ctx.worker.submit(grad, second, leaves[ctx.half :], gradients[1])
        of_first = grad(first, leaves[: ctx.half], gradients[0])
        return None, None, *of_first, *of_second.result()
