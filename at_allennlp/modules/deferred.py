"""Gradients of weights that the second core works out while Python goes on."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Optional

import numpy
import torch

from at_allennlp.kernels.second_core import Describe, OfferedCall
from at_allennlp.modules.compiled import uses_second_core

_collecting: ContextVar[Optional["DeferredGradients"]] = ContextVar("collecting", default=None)


class DeferredGradients:
    """A context for the backward passes of one step. When it ends, every `grad` is complete.

    Nothing needs a weight's gradient before the optimiser does, so a tuned module may add to it
    here instead of giving it to autograd. Hooks on such a weight do not run, and distributed
    training relies on those.
    """

    def __init__(self) -> None:
        self._totals: dict[torch.Tensor, numpy.ndarray] = {}
        self._jobs: dict[torch.Tensor, OfferedCall] = {}  # by the first weight that each adds to
        # Having freed a block this large, glibc keeps twice as much at hand. Otherwise it returns
        # each step's arrays to the system, and the next step has to fault them in again.
        numpy.empty(30_000_000, numpy.uint8)

    @staticmethod
    def accepting(weights: Iterable[torch.Tensor]) -> Optional["DeferredGradients"]:
        """The one whose `backward` is running, if it can take these weights' gradients."""
        current = _collecting.get()
        if current is not None and all(each.is_leaf and each.requires_grad for each in weights):
            return current
        return None

    def backward(self, loss: torch.Tensor) -> None:
        token = _collecting.set(self)
        try:
            loss.backward()
        finally:
            _collecting.reset(token)

    def total(self, weight: torch.Tensor) -> numpy.ndarray:
        """The weight's gradient so far, to add to."""
        if weight in self._jobs:  # Additions keep their order, and so their rounding.
            self._jobs.pop(weight).result()
        if weight not in self._totals:
            self._totals[weight] = numpy.zeros(weight.shape, numpy.float32)
        return self._totals[weight]

    def add(
        self,
        function: Callable[..., Any],
        describe: Describe,
        arguments: tuple,
        weights: Sequence[torch.Tensor],
    ) -> None:
        """Call a kernel, now or later, with `arguments` and then the totals of `weights`."""
        arguments = (*arguments, *map(self.total, weights))
        if uses_second_core():
            self._jobs[weights[0]] = OfferedCall(describe, arguments, urgent=False)
        else:
            function(*arguments)

    def __enter__(self) -> "DeferredGradients":
        return self

    def __exit__(self, *_: Any) -> None:
        while self._jobs:  # Newest first, as the second core begins with the oldest.
            self._jobs.popitem()[1].result()
        while self._totals:
            weight, total = self._totals.popitem()
            gradient = torch.from_numpy(total)
            weight.grad = gradient if weight.grad is None else gradient.add_(weight.grad)
