"""The callbacks that every run gets, so that it can be stopped and resumed."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.training import GradientDescentTrainer, TrainerCallback

from at_allennlp.files import read_json


class SafePoints(TrainerCallback):
    """Lets a held signal stop training between batches, when every file on disk is whole."""

    def __init__(self, serialization_dir: str, deliver_signals: Callable[[], None]) -> None:
        super().__init__(serialization_dir)
        self._deliver_signals = deliver_signals

    def on_batch(self, *_: Any, **__: Any) -> None:
        self._deliver_signals()


class ExactRecovery(TrainerCallback):
    """Makes a run that is resumed from the end of an epoch equal to one that was never stopped."""

    def __init__(self, serialization_dir: str) -> None:
        super().__init__(serialization_dir)
        self._saved: Optional[dict[str, Any]] = None

    def state_dict(self) -> dict[str, Any]:
        kind, keys, *position = numpy.random.get_state()
        state = {
            "python": random.getstate(),
            "numpy": (kind, numpy.asarray(keys).tolist(), *position),
            "torch": torch.get_rng_state(),
        }
        if torch.cuda.is_initialized():
            state["cuda"] = torch.cuda.get_rng_state()
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict

    def on_start(self, trainer: GradientDescentTrainer, is_primary: bool = True, **_: Any) -> None:
        super().on_start(trainer, is_primary)
        done = trainer._start_after_epochs_completed
        if done and trainer._metric_tracker.should_stop_early():
            trainer._num_epochs = done  # It would train once more before it looked.
        train_epoch = trainer._train_epoch

        # The trainer shuffles and skips the finished epochs, and has no hook for an epoch's start.
        def restoring(epoch: int) -> dict[str, float]:
            if epoch == done and self._saved:
                _restore(self._saved)
            return train_epoch(epoch)

        if done:
            trainer._train_epoch = restoring

    def on_end(
        self,
        trainer: GradientDescentTrainer,
        metrics: Optional[dict[str, Any]] = None,
        epoch: Optional[int] = None,
        **_: Any,
    ) -> None:
        if metrics is not None and "epoch" not in metrics:  # No epoch was left to train.
            last = read_json(Path(self.serialization_dir, f"metrics_epoch_{epoch}.json"))
            metrics.update(last or {})


def _restore(state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    numpy.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if "cuda" in state and torch.cuda.is_initialized():
        torch.cuda.set_rng_state(state["cuda"])
