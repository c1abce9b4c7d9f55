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

from at_allennlp.kernels.arrays import adam, momentum_step, sum_of_squares
from at_allennlp.modules.compiled import as_array, is_compiled_for

_WHOLE = numpy.zeros(1, numpy.int64)


def _trained(optimizer: torch.optim.Optimizer) -> list[tuple[dict[str, Any], Any]]:
    groups = optimizer.param_groups
    return [(group, p) for group in groups for p in group["params"] if p.grad is not None]


def _is_compiled(optimizer: torch.optim.Optimizer) -> bool:
    return all(is_compiled_for(p) and p.is_contiguous() for _, p in _trained(optimizer))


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
        if not _is_compiled(self):
            torch.nn.utils.clip_grad_norm_([p for _, p in trained], self._grad_norm)
            super().step()
            return
        gradients = [as_array(parameter.grad).reshape(-1) for _, parameter in trained]
        scale = min(1, self._grad_norm / (math.sqrt(sum(map(sum_of_squares, gradients))) + 1e-6))
        for (group, parameter), gradient in zip(trained, gradients, strict=True):
            state = self.state[parameter]
            if state.get("momentum_buffer") is None:
                state["momentum_buffer"] = torch.zeros_like(parameter)
            flat = (
                as_array(tensor).reshape(-1) for tensor in (parameter, state["momentum_buffer"])
            )
            settings = numpy.array([group["lr"], group["momentum"], scale], numpy.float32)
            momentum_step(*flat, gradient, settings)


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
        for group, parameter in _trained(self):
            decay = group.get("weight_decay", self._weight_decay)
            # Every row of a sparse table decays, so that a rare word's random start fades.
            if decay and getattr(parameter, "decays", True):
                parameter.data.mul_(1 - group["lr"] * decay)
        if closure is not None or not _is_compiled(self):
            return super().step(closure)
        for group, parameter in _trained(self):
            self._update(parameter, parameter.grad, group)
        return None

    def _update(self, parameter: torch.Tensor, slope: torch.Tensor, group: dict[str, Any]) -> None:
        state = self.state[parameter]
        if not state:
            zeros = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            state.update(zeros, step=0)
        state["step"] += 1
        beta1, beta2 = group["betas"]
        size = group["lr"] * math.sqrt(1 - beta2 ** state["step"]) / (1 - beta1 ** state["step"])
        settings = numpy.array([size, 1 - beta1, 1 - beta2, group["eps"]], numpy.float32)
        if slope.is_sparse:
            slope = slope.coalesce()
            rows, gradient = as_array(slope.indices()[0]), as_array(slope.values())
        else:
            rows, gradient = _WHOLE, as_array(slope).reshape(1, -1)
        tensors = parameter, state["exp_avg"], state["exp_avg_sq"]
        adam(
            *(as_array(t).reshape(-1, gradient.shape[1]) for t in tensors), rows, gradient, settings
        )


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
