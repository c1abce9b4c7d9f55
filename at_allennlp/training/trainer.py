"""The trainer of a run: one that can be stopped or killed at any moment, and resumed."""

import logging
import math
import random
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.common import FromParams, Lazy, Params
from allennlp.common.util import is_distributed
from allennlp.data import DataLoader, TensorDict
from allennlp.models import Model
from allennlp.modules import Embedding
from allennlp.training import Checkpointer, GradientDescentTrainer, Trainer, TrainerCallback
from allennlp.training.optimizers import DenseSparseAdam
from allennlp.training.trainer import TrainerCheckpoint

from at_allennlp.decoding.record import EXPORT, with_current_names
from at_allennlp.files import read_json
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.models.sequence_tagger import SequenceTagger, best_threading
from at_allennlp.sentence import TAGS
from at_allennlp.signals import signals_held
from at_allennlp.training.progress import EpochLines, calmly

logger = logging.getLogger(__name__)

_SHARE_TO_GO_ON = 1 / 3  # of the epochs that a new model would get


@Trainer.register("tagging", constructor="from_partial_objects")
class TaggingTrainer(GradientDescentTrainer):
    """AllenNLP's trainer, with its keys. It shows progress, and takes signals between batches.

    A run that is resumed from the end of an epoch equals one that was never stopped.
    """

    def train(self) -> dict[str, Any]:
        self._random_states = _RandomStates(self._serialization_dir)
        self._callbacks += [self._random_states, EpochLines(self._serialization_dir)]
        with calmly(), best_threading(self.model), signals_held() as self._deliver_signals:
            return super().train()

    def _try_train(self) -> tuple[dict[str, Any], int]:
        done = self._start_after_epochs_completed
        if done and self._metric_tracker.should_stop_early():
            self._num_epochs = done  # AllenNLP would train once more before it looked.
        metrics, epoch = super()._try_train()
        if "epoch" not in metrics:  # No epoch was left to train.
            metrics |= read_json(Path(self._serialization_dir, f"metrics_epoch_{epoch}.json")) or {}
        return metrics, epoch

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        # AllenNLP also comes here for the finished epochs, which it shuffles and skips.
        if epoch == self._start_after_epochs_completed:
            self._random_states.restore()
            Path(self._serialization_dir, EXPORT).unlink(missing_ok=True)  # of earlier weights
        return super()._train_epoch(epoch)

    def batch_outputs(self, batch: TensorDict, for_training: bool) -> dict[str, torch.Tensor]:
        self._deliver_signals()  # Here every file on disk is whole.
        return super().batch_outputs(batch, for_training)


class _RandomStates(TrainerCallback):
    """Puts the states of the random generators into each checkpoint."""

    _saved: Optional[dict[str, Any]] = None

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

    def restore(self) -> None:
        if not self._saved:
            return
        random.setstate(self._saved["python"])
        numpy.random.set_state(self._saved["numpy"])
        torch.set_rng_state(self._saved["torch"])
        if "cuda" in self._saved and torch.cuda.is_initialized():
            torch.cuda.set_rng_state(self._saved["cuda"])


@Checkpointer.register("kill_safe")
class KillSafeCheckpointer(Checkpointer):
    """AllenNLP's checkpointer, which on recovery mends the files that a kill left half-written."""

    def load_checkpoint(self) -> Optional[TrainerCheckpoint]:
        if self._is_primary:
            # torch writes zip files, whose directory comes last.
            while (paths := self.find_latest_checkpoint()) and not all(
                map(zipfile.is_zipfile, paths)
            ):
                for path in paths:
                    Path(path).unlink(missing_ok=True)
        if is_distributed():
            torch.distributed.barrier()
        checkpoint = super().load_checkpoint()
        if checkpoint is not None and not self.state_is_sharded:
            if averages := checkpoint.trainer_state.get("moving_average"):
                for part in averages.keys() & {"shadows", "backups"}:
                    averages[part] = with_current_names(averages[part])
            checkpoint = checkpoint._replace(model_state=with_current_names(checkpoint.model_state))
            self._mend_best_weights(checkpoint)
        return checkpoint

    def _mend_best_weights(self, checkpoint: TrainerCheckpoint) -> None:
        """The trainer writes an epoch's checkpoint first, and the best weights after it."""
        weights, state = checkpoint
        if not state["epochs_completed"]:
            return
        best = Path(self._serialization_dir, "best.th")
        state["best_model_filename"] = str(best)
        at_epoch_end = state["batches_in_epoch_completed"] == 0
        if self._is_primary and at_epoch_end and state["metric_tracker"]["is_best_so_far"]:
            averages = state.get("moving_average", {}).get("shadows", {})
            averages = {name.removeprefix("module."): value for name, value in averages.items()}
            best.unlink(missing_ok=True)  # it may be a hard link to a checkpoint
            torch.save({**weights, **averages}, best)


@dataclass
class EpochBudget(FromParams):
    """Enough epochs to read `words` training words in all, within limits."""

    words: int
    fewest: int
    most: int

    def epochs(self, text: TaggedText, goes_on: bool = False) -> int:
        """A model that `goes_on` from an earlier one needs fewer."""
        epochs = min(max(round(self.words / text.count_words()), self.fewest), self.most)
        return math.ceil(epochs * (_SHARE_TO_GO_ON if goes_on else 1))


def main_metrics(validation: TaggedText) -> list[str]:
    """What chooses the best epoch: the sum over columns of F1 for spans, and else of accuracy."""
    metrics = []
    for column in validation.columns:
        prefix = "" if column.name == TAGS else f"{column.name}_"
        if validation.values(column.name):
            metrics.append(f"+{prefix}{'f1' if column.scheme else 'accuracy'}")
    return metrics


def build_trainer(
    recipe: Lazy[Trainer],
    defaults: dict[str, Any],
    model: Model,
    loaders: dict[str, DataLoader],
    folder: Path,
    **worker: Any,
) -> Trainer:
    """`defaults` hold where the config is silent."""
    settings = {"type": "tagging", **defaults, **recipe._params.duplicate().as_dict(quiet=True)}
    trainer = Trainer.from_params(
        Params(settings, "trainer."),
        model=model,
        data_loader=loaders["train"],
        validation_data_loader=loaders["validation"],
        serialization_dir=str(folder),
        **worker,
    )
    _use_dense_gradients_if_needed(model, trainer)
    return trainer


def _use_dense_gradients_if_needed(model: Model, trainer: Any) -> None:
    """So that one override can change the optimiser, clip gradients or add workers."""
    if (
        isinstance(getattr(trainer, "optimizer", None), DenseSparseAdam)
        and trainer._grad_norm is False
        and trainer._grad_clipping is None
        and not is_distributed()
        and model._regularizer is None
    ):
        return
    for name, module in model.named_modules():
        if isinstance(module, Embedding) and module.sparse and isinstance(model, SequenceTagger):
            logger.info("%s gets dense gradients, as this trainer cannot use sparse ones.", name)
            module.sparse = False
