"""Optimisers and a weight average that cost little beside the model, and the paper's schedule."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.training.learning_rate_schedulers import LearningRateScheduler
from allennlp.training.moving_average import MovingAverage
from allennlp.training.optimizers import DenseSparseAdam, Optimizer, SgdOptimizer

from at_allennlp.kernels import arrays
from at_allennlp.kernels.second_core import run_all
from at_allennlp.modules.compiled import as_array, is_compiled_for, uses_second_core

_WHOLE = numpy.zeros(1, numpy.int64)


def _trained(optimizer: torch.optim.Optimizer) -> list[tuple[dict[str, Any], Any]]:
    groups = optimizer.param_groups
    return [(group, p) for group in groups for p in group["params"] if p.grad is not None]


def _is_compiled(trained: list[tuple[dict[str, Any], Any]]) -> bool:
    return all(is_compiled_for(p) and p.is_contiguous() for _, p in trained)


def _flat(tensor: torch.Tensor) -> numpy.ndarray:
    return as_array(tensor).reshape(-1)


@Optimizer.register("fast_sgd")
class FastSgd(SgdOptimizer):
    """AllenNLP's `sgd` with momentum, and the trainer's `grad_norm` clipping in the same pass."""

    def __init__(
        self,
        model_parameters: list[tuple[str, torch.nn.Parameter]],
        lr: float,
        momentum: float = 0.0,
        grad_norm: float = math.inf,
    ) -> None:
        super().__init__(model_parameters, lr, momentum=momentum)
        self._grad_norm = grad_norm

    def step(self) -> None:
        trained = _trained(self)
        if not _is_compiled(trained):
            torch.nn.utils.clip_grad_norm_([p for _, p in trained], self._grad_norm)
            super().step()
            return
        gradients, parallel = [_flat(p.grad) for _, p in trained], uses_second_core()
        summing = arrays.sum_of_squares, arrays.describe_sum_of_squares
        norm = math.sqrt(sum(run_all(*summing, zip(gradients), parallel, like=0.0)))
        scale = min(1, self._grad_norm / (norm + 1e-6))
        calls = (self._call(*each, gradient, scale) for each, gradient in zip(trained, gradients))
        run_all(arrays.momentum_step, arrays.describe_momentum_step, calls, parallel)

    def _call(
        self, group: dict[str, Any], parameter: torch.Tensor, gradient: numpy.ndarray, scale: float
    ) -> tuple:
        """The kernel's arguments."""
        state = self.state[parameter]
        if state.get("momentum_buffer") is None:
            state["momentum_buffer"] = torch.zeros_like(parameter)
        settings = numpy.array([group["lr"], group["momentum"], scale], numpy.float32)
        return _flat(parameter), _flat(state["momentum_buffer"]), gradient, settings


@Optimizer.register("fast_adam")
class FastAdam(DenseSparseAdam):
    """AllenNLP's `dense_sparse_adam`, compiled, with AdamW's `weight_decay`."""

    def __init__(
        self,
        model_parameters: list[tuple[str, torch.nn.Parameter]],
        parameter_groups: Optional[list[tuple[list[str], dict[str, Any]]]] = None,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        if weight_decay < 0:
            raise ConfigurationError(f"weight_decay is {weight_decay}; it must be 0 or more.")
        super().__init__(model_parameters, parameter_groups, lr, betas, eps)
        self._weight_decay = weight_decay

    def step(self, closure: Optional[Callable[[], Any]] = None) -> Any:
        trained = _trained(self)
        if closure is not None or not _is_compiled(trained):
            for group, parameter in trained:
                parameter.data.mul_(self._decay(group, parameter))
            return super().step(closure)
        # A sparse gradient takes long to prepare, and by then the second core has the large ones.
        trained.sort(key=lambda each: (each[1].grad.is_sparse, -each[1].numel()))
        calls = (self._call(group, parameter) for group, parameter in trained)
        run_all(arrays.adam, arrays.describe_adam, calls, uses_second_core())
        return None

    def _decay(self, group: dict[str, Any], parameter: torch.Tensor) -> float:
        if not getattr(parameter, "decays", True):
            return 1.0
        return 1.0 - group["lr"] * group.get("weight_decay", self._weight_decay)

    def _call(self, group: dict[str, Any], parameter: Any) -> tuple:
        """Count the step, and give the kernel's arguments."""
        state = self.state[parameter]
        if not state:
            zeros = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            state.update(zeros, step=0)
        state["step"] += 1
        beta1, beta2 = group["betas"]
        size = group["lr"] * math.sqrt(1 - beta2 ** state["step"]) / (1 - beta1 ** state["step"])
        settings = numpy.array([size, 1 - beta1, 1 - beta2, group["eps"]], numpy.float32)
        slope, decay = parameter.grad, self._decay(group, parameter)
        if slope.is_sparse:
            if decay != 1:  # Every row decays, so that a rare word's random start fades.
                parameter.data.mul_(decay)
            slope, decay = slope.coalesce(), 1.0
            rows, gradient = as_array(slope.indices()[0]), as_array(slope.values())
        else:
            rows, gradient = _WHOLE, as_array(slope).reshape(1, -1)
        tensors = parameter, state["exp_avg"], state["exp_avg_sq"]
        tables = (as_array(tensor).reshape(-1, gradient.shape[1]) for tensor in tensors)
        return *tables, rows, gradient, settings, decay


@MovingAverage.register("periodic")
class PeriodicAverage(MovingAverage):
    """An exponential average over the last `share` or so of all steps, taken `every` few steps."""

    def __init__(
        self, parameters: Iterable[tuple[str, torch.Tensor]], share: float = 0.1, every: int = 8
    ) -> None:
        super().__init__(parameters)
        self._share, self._every = share, every

    def apply(self, num_updates: Optional[int] = None) -> None:
        steps = num_updates or 0
        # Until the window is longer than the period, the average is the weights themselves.
        weight = self._every / max(self._share * steps, self._every)
        if weight == 1 or steps % self._every == 0:
            for name, parameter in self._parameters:
                self._shadows[name].lerp_(parameter.detach(), weight)

    def state_dict(self) -> dict[str, Any]:
        return {"shadows": self._shadows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # AllenNLP's own would swap the live parameters for the saved copies.
        for name, shadow in state_dict["shadows"].items():
            self._shadows[name].copy_(shadow)


@LearningRateScheduler.register("inverse_time")
class InverseTimeDecay(LearningRateScheduler):
    """lr / (1 + decay * epoch)"""

    def __init__(self, optimizer: torch.optim.Optimizer, decay: float = 0.05) -> None:
        super().__init__(optimizer)
        self.decay = decay

    def get_values(self) -> list[float]:
        # `last_epoch` is the one just ended.
        return [rate / (1 + self.decay * (self.last_epoch + 1)) for rate in self.base_values]
