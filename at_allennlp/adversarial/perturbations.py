"""The adversaries: each chooses where in the ball a batch's embeddings move."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Optional

import torch
from allennlp.common import Registrable
from allennlp.common.checks import ConfigurationError

from at_allennlp.adversarial.ball import Ball, Offsets

Outputs = dict[str, Any]  # what the model's forward returns


@dataclass
class Attack:
    """What a `Perturbation` has to work with. Gradients are right up to a positive factor."""

    ball: Ball
    # Of the training loss, for the clean embeddings. It comes free with the clean pass.
    gradient: Offsets
    # Of the perturbation's own `loss`, at some offsets. Each call costs a pass.
    gradient_at: Callable[[Offsets], Offsets]


class Perturbation(Registrable):
    """An adversary: given an `Attack`, it finds the offsets to add to the embeddings."""

    default_implementation = "gradient"

    # True if `loss` makes sense only when both passes drop the same units.
    needs_shared_dropout = False

    def find(self, attack: Attack) -> Offsets:
        raise NotImplementedError

    def loss(self, perturbed: Outputs, clean: Outputs) -> torch.Tensor:
        """What the adversary raises and the model learns to lower."""
        return perturbed["loss"]


@Perturbation.register("gradient")
class GradientStep(Perturbation):
    """The paper's: one step along the gradient."""

    def find(self, attack: Attack) -> Offsets:
        return attack.ball.steepest(attack.gradient)


@Perturbation.register("random")
class RandomNoise(Perturbation):
    """Noise of the same norm: the control."""

    def find(self, attack: Attack) -> Offsets:
        return attack.ball.random()


def _require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if value <= 0:
            raise ConfigurationError(f"The perturbation's {name} is {value}; it must be above 0.")


@Perturbation.register("projected_ascent")
class ProjectedAscent(Perturbation):
    """`steps` gradient steps, each `step_size` radii (default 1.5 / steps), kept in the ball."""

    needs_shared_dropout = True

    def __init__(self, steps: int = 3, step_size: Optional[float] = None) -> None:
        _require_positive(steps=steps)
        self._steps, self._step_size = steps, 1.5 / steps if step_size is None else step_size
        _require_positive(step_size=self._step_size)

    def find(self, attack: Attack) -> Offsets:
        ball = attack.ball
        offsets = ball.project(ball.steepest(attack.gradient, self._step_size))
        for _ in range(self._steps - 1):
            step = ball.steepest(attack.gradient_at(offsets), self._step_size)
            offsets = ball.project([old + new for old, new in zip(offsets, step, strict=True)])
        return offsets


@Perturbation.register("virtual")
class VirtualAdversary(Perturbation):
    """Moves the model's distribution furthest from its clean self, so it needs no labels.

    Power iteration from a random start, probing at `probe_size` radii.
    """

    needs_shared_dropout = True

    def __init__(self, iterations: int = 1, probe_size: float = 0.1) -> None:
        _require_positive(iterations=iterations, probe_size=probe_size)
        self._iterations, self._probe_size = iterations, probe_size

    def find(self, attack: Attack) -> Offsets:
        probe = attack.ball.random(self._probe_size)
        for _ in range(self._iterations):
            probe = attack.ball.steepest(attack.gradient_at(probe), self._probe_size)
        return attack.ball.resize(probe)

    def loss(self, perturbed: Outputs, clean: Outputs) -> torch.Tensor:
        if "distribution" not in clean:
            raise ConfigurationError(
                "The virtual perturbation needs a model that returns a `distribution`, as "
                "sequence_tagger does. Use another perturbation with this model."
            )
        return clean["distribution"].divergence_to(perturbed["distribution"])
