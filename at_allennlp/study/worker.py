"""A study's workers: each takes one run to its end, from whatever state it was left in."""

import contextlib
import copy
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import traceback
import zipfile
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any
from unittest.mock import patch

import joblib
import torch
from allennlp.commands.train import train_model
from allennlp.common.checks import ConfigurationError
from allennlp.common.params import Params

from at_allennlp.errors import InputError
from at_allennlp.export.writing import without_exports
from at_allennlp.files import checksum, read_json, write_json
from at_allennlp.models.archives import ARCHIVE, is_whole, write_archive
from at_allennlp.study.folder import Job, locked

ERROR_LOG = "stderr.log"
_STAMP = "finished.json"  # It saves unpacking an archive again, to see that it is whole.
_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS")
# What a training imports only once it is under way.
_LATE_IMPORTS = ("torch._dynamo",)
_LONGEST_MESSAGE = 2_000  # The pipe must hold it, as it is read only once the worker has ended.


@dataclass(frozen=True)
class Failure:
    """Why a run raised, or its process died."""

    message: str


def finish_each(
    jobs: list[Job], devices: list[int], packages: Sequence[str]
) -> Generator[tuple[Job, str | Failure], None, None]:
    """Yields each job as it ends. Closing the generator kills what still runs.

    Each job has a fresh process. `packages` register classes that the configs name.
    """
    registering = ("allennlp", "at_allennlp", *packages)
    modules = [name for name in sys.modules if name.startswith(registering)]
    waiting, free = deque(jobs), deque(devices)
    running: dict[Any, tuple[BaseProcess, Connection, Job, int]] = {}  # by sentinel
    with patch.dict(os.environ, worker_settings(len(devices), on_gpu=devices[0] >= 0)):
        context = _quick_context(modules, devices[0])
        try:
            while waiting or running:
                while waiting and free:
                    job, device = waiting.popleft(), free.popleft()
                    results, sender = context.Pipe(duplex=False)
                    process = context.Process(target=_serve, args=(job, device, modules, sender))
                    process.start()
                    sender.close()
                    running[process.sentinel] = process, results, job, device
                for sentinel in wait(running):
                    process, results, job, device = running.pop(sentinel)
                    free.append(device)
                    yield job, _outcome(process, results)
        finally:
            for process, *_ in running.values():
                process.kill()
                process.join()


def worker_settings(workers: int, on_gpu: bool) -> dict[str, str]:
    """The workers' environment variables."""
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, joblib.cpu_count() // workers))
    # NVML counts GPUs without starting CUDA, but counts those of an unusable driver too.
    cuda = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""}
    return {
        **{f"{library}_NUM_THREADS": threads for library in _THREAD_VARIABLES},
        **cuda,
        # The server ignores our sys.path, where AllenNLP may have put the user's packages.
        "PYTHONPATH": os.pathsep.join(sys.path),
        # The notices that AllenNLP's dependencies give as they are imported.
        "PYTHONWARNINGS": "ignore:pkg_resources,ignore::FutureWarning",
    }


def _quick_context(modules: list[str], device: int) -> Any:
    """Workers are forks of a server that imports everything once.

    Forking this process would not do: its thread pools are sized, and it may have touched CUDA.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*modules, *_LATE_IMPORTS])
    if device < 0:
        return context
    # spaCy counts the GPUs as it is imported. Where torch cannot do that through NVML
    # (before 1.13, or with some MIG set-ups), CUDA is then unusable in a fork.
    probe = context.Process(target=_try_gpu, args=(device,))
    probe.start()
    probe.join()
    return context if probe.exitcode == 0 else multiprocessing.get_context("spawn")


def _try_gpu(device: int) -> None:
    try:
        torch.zeros(1, device=f"cuda:{device}")
    except RuntimeError:
        sys.exit(1)


def _serve(job: Job, device: int, modules: list[str], results: Connection) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Just die, as under kill -9. AllenNLP would stop to archive a half-trained model.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for module in modules:
        importlib.import_module(module)  # Already there, unless this process was spawned.
    try:
        results.send(_finish(job, device))
    except (InputError, ConfigurationError) as error:
        results.send(Failure(str(error)[:_LONGEST_MESSAGE]))
    except Exception as error:
        traceback.print_exc()
        results.send(Failure(f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(1)


def _outcome(process: BaseProcess, results: Connection) -> str | Failure:
    process.join()
    with results, contextlib.suppress(EOFError, OSError):
        if results.poll():
            return results.recv()
    status = process.exitcode or 0
    if status == -signal.SIGKILL:
        return Failure("its process was killed; if memory ran out, use fewer --workers")
    cause = signal.strsignal(-status) if status < 0 else f"status {status}"
    return Failure(f"its process ended early ({cause})")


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


def _finish(job: Job, device: int) -> str:
    """Returns how the run came to its end."""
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
    for path, digest in job.identity.checksums.items():
        if not path.is_file() or checksum(path) != digest:
            raise InputError(f"{path} changed after the study began. Run the study again.")


def _size_and_time(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
