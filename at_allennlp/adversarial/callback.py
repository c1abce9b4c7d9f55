"""The trainer callback that adds the loss on perturbed embeddings and edited text."""

import inspect
import logging
import random
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import dump_metrics
from allennlp.nn.util import dist_reduce_sum
from allennlp.training import GradientDescentTrainer, TrainerCallback
from allennlp.training.callbacks.backward import OnBackwardException

from at_allennlp.adversarial.editor import Editor, Inputs, TextFieldEditor, carry_over
from at_allennlp.adversarial.edits import TextEdit
from at_allennlp.adversarial.perturbations import (
    Attack,
    Ball,
    GradientStep,
    Offsets,
    Outputs,
    Perturbation,
)
from at_allennlp.adversarial.self_training import SelfTraining
from at_allennlp.adversarial.taps import (
    RandomState,
    find_embeddings,
    find_metrics,
    tapped,
    unchanged,
)
from at_allennlp.data.fields import SentenceField

logger = logging.getLogger(__name__)


@TrainerCallback.register("adversarial")
class AdversarialCallback(TrainerCallback):
    """Trains on gamma * loss(embeddings) + (1 - gamma) * loss(embeddings + perturbation).

    With `edits`, the second loss is that of an edited copy of the text. The run sets
    `self_training` if it has plain text. docs/method.md describes the arguments.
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
        edits: Optional[list[TextEdit]] = None,
        edited_fields: Optional[list[str]] = None,
    ) -> None:
        super().__init__(serialization_dir)
        self.self_training: Optional[SelfTraining] = None
        self._edits, self._fields = edits or [], edited_fields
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
        self._epoch_totals = numpy.zeros(3)  # batches, clean, adversarial

    def on_start(self, trainer: GradientDescentTrainer, is_primary: bool = True, **_: Any) -> None:
        super().on_start(trainer, is_primary)
        if self._gamma < 1:
            self._embeddings = find_embeddings(trainer.model, self._names)
        can_skip = "loss_only" in inspect.signature(trainer.model.forward).parameters
        self._repeat_arguments = {"loss_only": True} if can_skip else {}
        self._metrics = [] if can_skip else find_metrics(trainer.model)
        if self._edits or self.self_training:
            self._editor = self._make_editor(trainer.model, trainer.data_loader)
        # No hook of the trainer's sees a batch before `on_backward`, so we stand in for its pass.
        self._plain_pass = trainer.batch_outputs
        trainer.batch_outputs = self._tapped_pass

    def _make_editor(self, model: Any, loader: Any) -> Any:
        if isinstance(next(loader.iter_instances()).get("sentences"), SentenceField):
            return Editor(self._edits, model, loader)
        return TextFieldEditor(self._edits, model, loader, self._fields)

    def _tapped_pass(self, batch: Inputs, for_training: bool) -> Outputs:
        self._batch = batch
        if not for_training or self._gamma == 1:
            return self._plain_pass(batch, for_training)
        self._random_state = RandomState(self.trainer.cuda_device)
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
        if self._gamma == 1 and self.self_training is None:
            return False
        if backward_called:
            raise OnBackwardException("List the adversarial callback first.")
        share = self._make_room_for_batch()
        if self._gamma > 0:
            self._scaled(batch_outputs["loss"] * (self._gamma * share)).backward()
        if self._gamma < 1:
            self._learn_from_attack(batch_outputs, (1 - self._gamma) * share)
        if self.self_training is not None and self.self_training.has_begun:
            with self._precision():
                loss = self.self_training.loss(self._editor, len(self._batch["sentences"].words))
            self._scaled(loss * share).backward()
        return True

    def _learn_from_attack(self, clean: Outputs, weight: float) -> None:
        batch, offsets = self._with_edits(self._find_offsets(clean))
        loss = self._perturbed_loss(self.trainer._pytorch_model, batch, offsets, clean)
        if "reg_loss" in clean:
            loss = loss + self.trainer.model.get_regularization_penalty()
        self._scaled(loss * weight).backward()
        losses = numpy.array([1, clean["loss"].item(), loss.item()])
        if numpy.isfinite(losses).all():  # Mixed precision skips a step that overflows.
            self._epoch_totals += losses

    def _find_offsets(self, clean: Outputs) -> Offsets:
        zeros = [tap.offset for tap in self._taps]
        if self._gamma > 0:  # The clean loss's backward pass has left it there.
            gradient = [
                torch.zeros_like(zero) if zero.grad is None else zero.grad for zero in zeros
            ]
        else:
            gradient = list(torch.autograd.grad(self._scaled(clean["loss"]), zeros))

        def gradient_at(offsets: Offsets) -> Offsets:
            leaves = [offset.detach().requires_grad_() for offset in offsets]
            # Past the distributed wrapper, which expects a full backward after each of its passes.
            loss = self._perturbed_loss(self.trainer.model, self._batch, leaves, clean)
            return list(torch.autograd.grad(self._scaled(loss), leaves))

        ball = Ball(self._taps, self._alpha, self._norm == "joint", self._scale_to_spread)
        offsets = self._perturbation.find(Attack(ball, gradient, gradient_at))
        return [offset.detach() for offset in offsets]

    def _with_edits(self, offsets: Offsets) -> tuple[Inputs, Optional[Offsets]]:
        """The second pass's batch, and the offsets that fit it."""
        if not self._edits:
            return self._batch, offsets
        if not all(tap.is_site for tap in self._taps):
            # Nothing says which word a row of a named table belongs to, so the two take turns.
            if self._alpha and random.random() < 0.5:
                return self._batch, offsets
            return self._editor.edited(self._batch), None
        batch = self._editor.edited(self._batch)
        pairs = zip(offsets, self._taps, strict=True)
        return batch, [carry_over(offset, tap, batch["sentences"]) for offset, tap in pairs]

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
        self, model: torch.nn.Module, batch: Inputs, offsets: Optional[Offsets], clean: Outputs
    ) -> torch.Tensor:
        with ExitStack() as stack:
            if offsets is not None:
                stack.enter_context(tapped(self._embeddings, batch, offsets))
            stack.enter_context(unchanged(self._metrics))
            if self._share_dropout:
                stack.enter_context(self._random_state.replayed())
            stack.enter_context(self._precision())
            return self._perturbation.loss(model(**batch, **self._repeat_arguments), clean)

    def _precision(self) -> AbstractContextManager[Any]:
        if self.trainer._use_amp:
            return torch.autocast(self.trainer.cuda_device.type)
        return nullcontext()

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
        self._epoch_totals[:] = 0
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

    def state_dict(self) -> dict[str, Any]:
        return {"plain_sentences": self.self_training.sentences_read} if self.self_training else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self.self_training is not None:
            self.self_training.go_to(state_dict.get("plain_sentences", 0))

    def on_end(self, trainer: GradientDescentTrainer, *_: Any, **__: Any) -> None:
        trainer.batch_outputs = self._plain_pass
