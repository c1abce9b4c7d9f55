"""The process that trains one run."""

import copy
import gc
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Literal

import torch
from allennlp.commands.train import train_model
from allennlp.common.checks import ConfigurationError
from allennlp.common.params import Params
from allennlp.models.archival import archive_model

from at_allennlp.formats.errors import InputError
from at_allennlp.study import recovery
from at_allennlp.study.folder import Job, locked, write_json

ERROR_LOG = "stderr.log"


@dataclass(frozen=True)
class Outcome:
    state: Literal["finished", "failed", "busy"]
    detail: str = ""


def try_gpu(device: int) -> None:
    try:
        torch.zeros(1, device=f"cuda:{device}")
    except RuntimeError:
        sys.exit(1)


def work(
    job: Job, device: int, modules: list[str], wait_for_lock: bool, results: Connection
) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Just die, as under kill -9. AllenNLP would stop to archive a half-trained model.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for module in modules:
        importlib.import_module(module)  # Already there, unless this process was spawned.
    gc.freeze()  # Spares every collection a walk over the preloaded modules.
    try:
        with locked(job.lock, wait_for_lock) as held:
            outcome = Outcome("finished", _finish(job, device)) if held else Outcome("busy")
    except Exception as error:
        traceback.print_exc()
        explained = isinstance(error, (InputError, ConfigurationError))
        message = str(error) if explained else f"{type(error).__name__}: {error}"
        outcome = Outcome("failed", message[:2000])  # Short enough never to fill the pipe.
    results.send(outcome)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(1)


def _finish(job: Job, device: int) -> str:
    """Takes the run from whatever state it is in to its end, and says how."""
    started, folder = time.monotonic(), job.folder
    if recovery.is_finished(folder):
        return "by another process"
    if recovery.is_trained(folder):
        archive_model(folder, include_in_archive=job.run.config.get("include_in_archive"))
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
