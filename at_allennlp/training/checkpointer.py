"""Recovering from a kill at any moment."""

import zipfile
from pathlib import Path
from typing import Optional

import torch
from allennlp.common.util import is_distributed
from allennlp.training import Checkpointer
from allennlp.training.trainer import TrainerCheckpoint

from at_allennlp.decoding.record import with_current_names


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
