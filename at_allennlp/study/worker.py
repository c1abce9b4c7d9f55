"""The process that trains one run."""

import copy
import os
import shutil
import time
from dataclasses import dataclass
from typing import Literal

import torch
from allennlp.commands.train import train_model
from allennlp.common.params import Params

from at_allennlp.errors import InputError
from at_allennlp.export.writing import without_exports
from at_allennlp.files import write_json
from at_allennlp.models.archives import write_archive
from at_allennlp.study import recovery
from at_allennlp.study.folder import Job, locked

ERROR_LOG = "stderr.log"


@dataclass(frozen=True)
class Outcome:
    """How an attempt at a run ended. It is busy if another process holds it."""

    state: Literal["finished", "failed", "busy"]
    detail: str = ""


def work(job: Job, device: int, wait_for_lock: bool) -> Outcome:
    with locked(job.lock, wait_for_lock) as held:
        return Outcome("finished", _finish(job, device)) if held else Outcome("busy")


def _finish(job: Job, device: int) -> str:
    """Takes the run from whatever state it is in to its end, and says how."""
    started, folder = time.monotonic(), job.folder
    if recovery.is_finished(folder):
        return "by another process"
    if recovery.is_trained(folder):
        write_archive(folder, include_in_archive=job.run.config.get("include_in_archive"))
        recovery.mark_finished(folder, seconds=None)
        return "archived again"

    resumed = recovery.prepare_to_train(folder)
    with open(os.devnull, "w") as nowhere, (folder / ERROR_LOG).open("a") as log:
        os.dup2(nowhere.fileno(), 1)  # AllenNLP writes the same to out.log.
        os.dup2(log.fileno(), 2)

    _check_inputs(job)
    config = copy.deepcopy(job.run.config)
    config["trainer"]["cuda_device"] = device
    checkpointer = config["trainer"].setdefault("checkpointer", {})
    if isinstance(checkpointer, dict):
        # AllenNLP's own takes the newest checkpoint on trust, even if it was cut short.
        checkpointer.setdefault("type", "kill_safe")
    if device >= 0:
        torch.cuda.set_device(device)
    # Recovering demands an equal config.json, and the device or the data's path may be new.
    write_json(folder / "config.json", config)
    with without_exports():
        train_model(Params(config), folder, recover=True, file_friendly_logging=True)
    try:
        _check_inputs(job)
    except InputError:
        shutil.rmtree(folder)  # It may have learnt from data that its name does not stand for.
        raise
    recovery.mark_finished(folder, seconds=None if resumed else time.monotonic() - started)
    return "resumed" if resumed else ""


def _check_inputs(job: Job) -> None:
    for file in job.identity.files:
        if file.has_changed():
            raise InputError(f"{file.path} changed after the study began. Run the study again.")
