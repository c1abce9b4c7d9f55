"""Taking one run of a study to its end, from whatever state it was left in."""

import copy
import os
import shutil
import zipfile
from pathlib import Path

import torch
from allennlp.commands.train import train_model
from allennlp.common.params import Params

from at_allennlp.errors import InputError
from at_allennlp.export.writing import without_exports
from at_allennlp.files import read_json, write_json
from at_allennlp.models.archives import ARCHIVE, is_whole, write_archive
from at_allennlp.study.folder import Job, locked

ERROR_LOG = "stderr.log"
_STAMP = "finished.json"  # It saves unpacking an archive again, to see that it is whole.


def is_finished(folder: Path, needs_archive: bool = True) -> bool:
    if not (folder / ARCHIVE).is_file():
        return not needs_archive and _is_trained(folder)
    # AllenNLP archives an interrupted training too, but writes no metrics.json for it.
    if read_json(folder / "metrics.json") is None:
        return False
    stamp = read_json(folder / _STAMP) or {}
    return stamp.get("archive") == _size_and_time(folder / ARCHIVE) or is_whole(folder / ARCHIVE)


def delete_spares(folder: Path, needs_archive: bool) -> None:
    """What a finished run can do without."""
    for checkpoint in folder.glob("*_state_e*.th"):
        checkpoint.unlink(missing_ok=True)
    if not needs_archive and _is_trained(folder):
        (folder / ARCHIVE).unlink(missing_ok=True)


def finish(job: Job, device: int) -> str:
    """Returns how the run came to its end. It needs a process of its own."""
    with locked(job.lock):
        if is_finished(job.folder):
            return "trained by another process"
        if _is_trained(job.folder):
            write_archive(job.folder, include_in_archive=job.run.config.get("include_in_archive"))
            how = "archived again"
        else:
            how = "resumed" if _prepare_to_resume(job.folder) else "trained"
            _train(job, device)
        write_json(job.folder / _STAMP, {"archive": _size_and_time(job.folder / ARCHIVE)})
        return how


def _is_trained(folder: Path) -> bool:
    """Whether at most the archive is left to write."""
    return read_json(folder / "metrics.json") is not None and zipfile.is_zipfile(folder / "best.th")


def _prepare_to_resume(folder: Path) -> bool:
    """Returns whether the run has a whole checkpoint. Without one, the folder is emptied."""
    # torch writes zip files, whose directory comes last.
    resumes = any(
        zipfile.is_zipfile(path)
        and zipfile.is_zipfile(folder / path.name.replace("training_", "model_"))
        for path in folder.glob("training_state_e*.th")
    )
    if not resumes and folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(exist_ok=True)
    # An archive made on an interruption must not meet the metrics of the whole training.
    for name in (ARCHIVE, "metrics.json", _STAMP):
        (folder / name).unlink(missing_ok=True)
    return resumes


def _train(job: Job, device: int) -> None:
    with open(os.devnull, "w") as nowhere, (job.folder / ERROR_LOG).open("a") as log:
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
    write_json(job.folder / "config.json", config)
    with without_exports():
        train_model(Params(config), job.folder, recover=True, file_friendly_logging=True)
    try:
        _check_inputs(job)
    except InputError:
        shutil.rmtree(job.folder)  # It may have learnt from data that its name does not stand for.
        raise


def _check_inputs(job: Job) -> None:
    for file in job.identity.files:
        if file.has_changed():
            raise InputError(f"{file.path} changed after the study began. Run the study again.")


def _size_and_time(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
