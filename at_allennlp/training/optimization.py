"""The recipes' optimisers, a weight average that costs little, and the paper's schedule."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Optional

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.training.learning_rate_schedulers import LearningRateScheduler
from allennlp.training.moving_average import MovingAverage
from allennlp.training.optimizers import DenseSparseAdam, Optimizer, SgdOptimizer


@Optimizer.register("fast_sgd")
class FastSgd(SgdOptimizer):
    """AllenNLP's `sgd` with momentum, which first clips the gradient's norm to `grad_norm`."""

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
        parameters = [each for group in self.param_groups for each in group["params"]]
        torch.nn.utils.clip_grad_norm_(parameters, self._grad_norm)
        super().step()


@Optimizer.register("fast_adam")
class FastAdam(DenseSparseAdam):
    """AllenNLP's `dense_sparse_adam`, with AdamW's `weight_decay`.

    All rows of a sparse table decay, so that a rare word's random start fades. A parameter whose
    attribute `decays` is false is spared.
    """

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
        for group in self.param_groups:
            decay = group["lr"] * group.get("weight_decay", self._weight_decay)
            for parameter in group["params"]:
                if decay and parameter.grad is not None and getattr(parameter, "decays", True):
                    parameter.data.mul_(1 - decay)
        return super().step(closure)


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
