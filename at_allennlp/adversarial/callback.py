"""The trainer callback that adds the loss on perturbed embeddings."""

import inspect
import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import dump_metrics
from allennlp.nn.util import dist_reduce_sum
from allennlp.training import GradientDescentTrainer, TrainerCallback
from allennlp.training.callbacks.backward import OnBackwardException

from at_allennlp.adversarial.ball import Ball, Offsets
from at_allennlp.adversarial.perturbations import Attack, GradientStep, Outputs, Perturbation
from at_allennlp.adversarial.repeating import RandomState, find_metrics, unchanged
from at_allennlp.adversarial.taps import find_embeddings, tapped

logger = logging.getLogger(__name__)


@TrainerCallback.register("adversarial")
class AdversarialCallback(TrainerCallback):
    """Trains on gamma * loss(embeddings) + (1 - gamma) * loss(embeddings + perturbation).

    docs/method.md describes the arguments.
    """

    trainer: GradientDescentTrainer

    def __init__(
        self,
        serialization_dir: str,
        alpha: float = 0.05,
        gamma: float = 0.5,
        embeddings: Optional[list[str]] = None,
        norm: str = "joint",
        perturbation: Optional[Perturbation] = None,
        share_dropout: Optional[bool] = None,
        scale_to_spread: Optional[bool] = None,
    ) -> None:
        super().__init__(serialization_dir)
        self._perturbation = perturbation or GradientStep()
        if alpha < 0:
            raise ConfigurationError(f"alpha is {alpha}; it must be 0 or more.")
        if not 0 <= gamma <= 1:
            raise ConfigurationError(f"gamma is {gamma}; it must be from 0 to 1.")
        if norm not in ("joint", "separate"):
            raise ConfigurationError(f"norm is {norm!r}; it must be 'joint' or 'separate'.")
        if share_dropout is None:
            share_dropout = self._perturbation.needs_shared_dropout
        if self._perturbation.needs_shared_dropout and not share_dropout:
            raise ConfigurationError("This perturbation needs share_dropout to be true.")
        self._alpha, self._gamma, self._names, self._norm = alpha, gamma, embeddings, norm
        self._share_dropout, self._scale_to_spread = share_dropout, scale_to_spread
        self._batches_in_step = 0
        self._epoch_totals = torch.zeros(3, dtype=torch.float64)  # batches, clean, adversarial

    def on_start(self, trainer: GradientDescentTrainer, is_primary: bool = True, **_: Any) -> None:
        super().on_start(trainer, is_primary)
        self._embeddings = find_embeddings(trainer.model, self._names)
        can_skip = "loss_only" in inspect.signature(trainer.model.forward).parameters
        self._repeat_arguments = {"loss_only": True} if can_skip else {}
        self._metrics = [] if can_skip else find_metrics(trainer.model)
        # No hook of the trainer's sees a batch before `on_backward`, so we stand in for its pass.
        self._plain_pass = trainer.batch_outputs
        if self._gamma < 1:
            trainer.batch_outputs = self._tapped_pass

    def _tapped_pass(self, batch: dict[str, Any], for_training: bool) -> Outputs:
        if not for_training:
            return self._plain_pass(batch, for_training)
        self._batch, self._random_state = batch, RandomState(self.trainer.cuda_device)
        with tapped(self._embeddings, batch) as self._taps:
            outputs = self._plain_pass(batch, for_training)
        if not self._taps:
            raise ConfigurationError(
                f"The adversarial callback has nothing to perturb: {list(self._embeddings)} "
                "did not run in the model's forward pass. Name other `embeddings`."
            )
        return outputs

    def on_backward(
        self,
        trainer: GradientDescentTrainer,
        batch_outputs: Outputs,
        backward_called: bool,
        **_: Any,
    ) -> bool:
        if self._gamma == 1:
            return False
        if backward_called:
            raise OnBackwardException("List the adversarial callback first.")
        share = self._make_room_for_batch()
        clean_loss, zeros = batch_outputs["loss"], [tap.offset for tap in self._taps]
        if self._gamma > 0:
            self._scaled(clean_loss * (self._gamma * share)).backward()
            gradient = [
                torch.zeros_like(zero) if zero.grad is None else zero.grad for zero in zeros
            ]
        else:
            gradient = list(torch.autograd.grad(self._scaled(clean_loss), zeros))

        def gradient_at(offsets: Offsets) -> Offsets:
            leaves = [offset.detach().requires_grad_() for offset in offsets]
            # Past the distributed wrapper, which expects a full backward after each of its passes.
            loss = self._perturbed_loss(trainer.model, leaves, batch_outputs)
            return list(torch.autograd.grad(self._scaled(loss), leaves))

        ball = Ball(self._taps, self._alpha, self._norm == "joint", self._scale_to_spread)
        offsets = [o.detach() for o in self._perturbation.find(Attack(ball, gradient, gradient_at))]
        loss = self._perturbed_loss(trainer._pytorch_model, offsets, batch_outputs)
        if "reg_loss" in batch_outputs:
            loss = loss + trainer.model.get_regularization_penalty()
        self._scaled(loss * ((1 - self._gamma) * share)).backward()
        losses = torch.tensor([1, clean_loss.item(), loss.item()])
        if losses.isfinite().all():  # mixed precision overflows now and then, and skips that step
            self._epoch_totals += losses
        return True

    def _make_room_for_batch(self) -> float:
        """Keep the gradients a running mean, as we are not told how many batches a step has."""
        self._batches_in_step += 1
        share = 1 / self._batches_in_step
        if share < 1:
            for parameter in self.trainer.model.parameters():
                if parameter.grad is not None:
                    parameter.grad.mul_(1 - share)
        return share

    def _perturbed_loss(
        self, model: torch.nn.Module, offsets: Offsets, clean: Outputs
    ) -> torch.Tensor:
        with ExitStack() as stack:
            stack.enter_context(tapped(self._embeddings, self._batch, offsets))
            stack.enter_context(unchanged(self._metrics))
            if self._share_dropout:
                stack.enter_context(self._random_state.replayed())
            if self.trainer._use_amp:
                stack.enter_context(torch.autocast(self.trainer.cuda_device.type))
            return self._perturbation.loss(model(**self._batch, **self._repeat_arguments), clean)

    def _scaled(self, loss: torch.Tensor) -> torch.Tensor:
        return loss if self.trainer._scaler is None else self.trainer._scaler.scale(loss)

    def on_batch(self, *_: Any, **__: Any) -> None:
        self._batches_in_step = 0

    def on_epoch(
        self,
        trainer: GradientDescentTrainer,
        metrics: dict[str, Any],
        epoch: int,
        is_primary: bool = True,
        **_: Any,
    ) -> None:
        batches, clean, adversarial = map(dist_reduce_sum, self._epoch_totals.tolist())
        self._epoch_totals.zero_()
        if not batches:
            return
        metrics["training_clean_loss"] = clean / batches
        metrics["training_adversarial_loss"] = adversarial / batches
        logger.info(
            "Clean loss %.4f, adversarial loss %.4f", clean / batches, adversarial / batches
        )
        if is_primary and self.serialization_dir:
            # The trainer wrote this file before asking us.
            dump_metrics(str(Path(self.serialization_dir, f"metrics_epoch_{epoch}.json")), metrics)

    def on_end(self, trainer: GradientDescentTrainer, *_: Any, **__: Any) -> None:
        trainer.batch_outputs = self._plain_pass
