"""The ball of perturbations that each sentence is allowed, and the adversaries that choose one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Optional

import torch
from allennlp.common import Registrable
from allennlp.common.checks import ConfigurationError

from at_allennlp.adversarial.taps import Tap

Offsets = list[torch.Tensor]  # one (rows, size) tensor for each perturbed embedding
Outputs = dict[str, Any]  # what the model's forward returns


def _sum_by(groups: torch.Tensor, values: torch.Tensor, count: int) -> torch.Tensor:
    return values.new_zeros(count).index_add_(0, groups, values)


def _spread(tap: Tap) -> torch.Tensor:
    """For each row, the standard deviation of all the numbers of its sentence."""
    count = int(tap.sentences[-1]) + 1
    vectors = tap.vectors.double()
    rows, total, squares = (
        _sum_by(tap.sentences, values * tap.real, count)
        for values in (torch.ones_like(vectors[:, 0]), vectors.mean(1), vectors.square().mean(1))
    )
    rows = rows.clamp(min=1)
    return (squares / rows - (total / rows).square()).clamp(min=0).sqrt()[tap.sentences]


class Ball:
    """Radius alpha * sqrt(D) around the D real numbers of each sentence, or of each unit.

    Distances are in units of the embeddings' spread if `scale_to_spread`, which by default holds
    for embeddings that the model does not standardise itself.
    """

    def __init__(
        self,
        taps: Sequence[Tap],
        alpha: float,
        joint: bool = True,
        scale_to_spread: Optional[bool] = None,
    ) -> None:
        self._taps, self._alpha = taps, alpha
        self._groups, self._count = [], 0
        for tap in taps:
            groups = tap.sentences if joint else tap.units + self._count
            self._groups.append(groups)
            self._count = max(self._count, int(groups[-1]) + 1)
        self._units = []  # for each row: the length of one unit of distance, and 0 on padding
        for tap in taps:
            is_scaled = not tap.is_site if scale_to_spread is None else scale_to_spread
            self._units.append(_spread(tap) * tap.real if is_scaled else tap.real.double())
        self._sizes = self._total([tap.real.double() * tap.vectors.size(1) for tap in taps])

    def steepest(self, gradient: Offsets, fraction: float = 1.0) -> Offsets:
        """The offsets, `fraction` of the radius long, that climb fastest; 0 if nothing does."""
        factors = self._to_radius(gradient, self._units) * fraction
        return self._scale(gradient, factors, [unit.square() for unit in self._units])

    def resize(self, offsets: Offsets, fraction: float = 1.0) -> Offsets:
        """`offsets` stretched or shrunk to `fraction` of the radius, and 0 on padding."""
        factors = self._to_radius(offsets, self._inverse_units()) * fraction
        return self._scale(offsets, factors, [unit.sign() for unit in self._units])

    def project(self, offsets: Offsets) -> Offsets:
        """The nearest offsets within the radius."""
        factors = self._to_radius(offsets, self._inverse_units()).clamp(max=1)
        return self._scale(offsets, factors, [unit.sign() for unit in self._units])

    def random(self, fraction: float = 1.0) -> Offsets:
        """Offsets of `fraction` of the radius in a uniformly random direction."""
        return self.steepest([torch.randn_like(tap.vectors) for tap in self._taps], fraction)

    def _inverse_units(self) -> list[torch.Tensor]:
        return [unit.reciprocal().nan_to_num(posinf=0) for unit in self._units]

    def _total(self, row_values: list[torch.Tensor]) -> torch.Tensor:
        return _sum_by(torch.cat(self._groups), torch.cat(row_values), self._count)

    def _to_radius(self, parts: Offsets, weights: list[torch.Tensor]) -> torch.Tensor:
        """For each group, radius / norm of the weighted rows."""
        # In float64: a sentence tagged with confidence has gradients whose squares underflow.
        pairs = zip(parts, weights, strict=True)
        squares = [(part.double().norm(dim=1) * weight).square() for part, weight in pairs]
        return (self._alpha * (self._sizes / self._total(squares)).sqrt()).nan_to_num(0, 0)

    def _scale(self, parts: Offsets, factors: torch.Tensor, weights: list[torch.Tensor]) -> Offsets:
        return [
            (part.detach() * (factors[groups] * weight).unsqueeze(1)).to(part.dtype)
            for part, groups, weight in zip(parts, self._groups, weights, strict=True)
        ]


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
