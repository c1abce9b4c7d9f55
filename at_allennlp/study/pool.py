"""Running jobs in parallel, each in a fresh process."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import torch

from at_allennlp.formats.errors import InputError
from at_allennlp.study.folder import Job
from at_allennlp.study.progress import Progress
from at_allennlp.study.worker import Outcome, try_gpu, work

_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
# What a training imports only once it is under way.
_LATE_IMPORTS = ("torch._dynamo",)


@dataclass(frozen=True)
class _Running:
    job: Job
    device: int
    process: BaseProcess
    results: Connection


def worker_devices(workers: int | None, gpus: Sequence[int]) -> list[int]:
    """The device of each worker: a worker for each core or GPU unless `workers` says otherwise."""
    for gpu in gpus:
        if not 0 <= gpu < torch.cuda.device_count():
            raise InputError(
                f"There is no GPU {gpu}: torch sees {torch.cuda.device_count()}, numbered from 0."
            )
    devices = list(gpus) or [-1]
    count = workers or len(gpus) or _cores()
    return [devices[index % len(devices)] for index in range(count)]


def run_jobs(
    jobs: list[Job], devices: list[int], packages: Sequence[str], progress: Progress
) -> Generator[tuple[Job, Outcome], None, None]:
    """Yields each job as it ends. `packages` register classes that the configs name."""
    registering = ("allennlp", "at_allennlp", *packages)
    modules = [name for name in sys.modules if name.startswith(registering)]
    with _environment(_worker_settings(len(devices))):
        yield from _schedule(_process_context(modules, devices), jobs, devices, modules, progress)


def _schedule(
    context: Any, jobs: list[Job], devices: list[int], modules: list[str], progress: Progress
) -> Iterator[tuple[Job, Outcome]]:
    queue = deque((job, False) for job in jobs)
    free = deque(devices)
    running: dict[int, _Running] = {}
    try:
        while queue or running:
            while queue and free:
                (job, wait_for_lock), device = queue.popleft(), free.popleft()
                results, sender = context.Pipe(duplex=False)
                arguments = job, device, modules, wait_for_lock, sender
                process = context.Process(target=work, args=arguments)
                process.start()
                sender.close()
                running[process.sentinel] = _Running(job, device, process, results)
                progress.start(job)
            ready = wait(list(running), timeout=1)
            for sentinel in [each for each in running if each in ready]:
                ended = running.pop(sentinel)
                free.append(ended.device)
                outcome = _collect(ended)
                if outcome.state == "busy":
                    progress.postpone(ended.job)
                    queue.append((ended.job, True))
                else:
                    yield ended.job, outcome
            progress.refresh()
    finally:
        for each in running.values():
            each.process.kill()
            each.process.join()


def _process_context(modules: list[str], devices: list[int]) -> Any:
    """
    Workers are forks of a server that imports everything once. Forking this process would not do:
    its thread pools are sized already, and it may have touched CUDA.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*modules, *_LATE_IMPORTS])
    if devices[0] >= 0:
        # spaCy counts the GPUs as it is imported. Where torch cannot do that through NVML
        # (before 1.13, or with some MIG set-ups), CUDA is then unusable in a fork.
        probe = context.Process(target=try_gpu, args=(devices[0],))
        probe.start()
        probe.join()
        if probe.exitcode != 0:
            return multiprocessing.get_context("spawn")
    return context


def _worker_settings(workers: int) -> dict[str, str]:
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, _cores() // workers))
    return {
        **{f"{library}_NUM_THREADS": threads for library in _THREAD_VARIABLES},
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
        # The server ignores our sys.path, where AllenNLP may have put the user's packages.
        "PYTHONPATH": os.pathsep.join(sys.path),
        # The notices that AllenNLP's dependencies give as they are imported.
        "PYTHONWARNINGS": "ignore:pkg_resources,ignore::FutureWarning",
    }


@contextlib.contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _collect(ended: _Running) -> Outcome:
    ended.process.join()
    with ended.results, contextlib.suppress(EOFError):
        if ended.results.poll():
            return ended.results.recv()
    status = ended.process.exitcode or 0
    if status == -signal.SIGKILL:
        return Outcome("failed", "its process was killed; if memory ran out, use fewer --workers")
    cause = signal.strsignal(-status) if status < 0 else f"status {status}"
    return Outcome("failed", f"its process ended early ({cause})")


def _cores() -> int:
    # The affinity mask is what a cluster's scheduler has given us; macOS has none.
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
