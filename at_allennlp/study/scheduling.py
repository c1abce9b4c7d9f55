"""Dealing a study's jobs out to the cores or the GPUs."""

from collections import deque
from collections.abc import Generator, Sequence

import torch

from at_allennlp.errors import InputError
from at_allennlp.study.folder import Job
from at_allennlp.study.progress import Progress
from at_allennlp.study.worker import Outcome, work
from at_allennlp.training.pool import Failure, Pool, count_cores


def worker_devices(workers: int | None, gpus: Sequence[int]) -> list[int]:
    """The device of each worker: a worker for each core or GPU unless `workers` says otherwise."""
    for gpu in gpus:
        if not 0 <= gpu < torch.cuda.device_count():
            raise InputError(
                f"There is no GPU {gpu}: torch sees {torch.cuda.device_count()}, numbered from 0."
            )
    devices = list(gpus) or [-1]
    count = workers or len(gpus) or count_cores()
    return [devices[index % len(devices)] for index in range(count)]


def run_jobs(
    jobs: list[Job], devices: list[int], packages: Sequence[str], progress: Progress
) -> Generator[tuple[Job, Outcome], None, None]:
    """Yields each job as it ends. `packages` register classes that the configs name."""
    queue = deque((job, False) for job in jobs)
    free = deque(devices)
    with Pool(len(devices), packages, gpu=devices[0]) as pool:
        while queue or len(pool):
            while queue and free:
                (job, wait_for_lock), device = queue.popleft(), free.popleft()
                pool.start((job, device), work, job, device, wait_for_lock)
                progress.start(job)
            for (job, device), outcome in pool.ended():
                free.append(device)
                if isinstance(outcome, Failure):
                    yield job, Outcome("failed", outcome.message)
                elif outcome.state == "busy":
                    progress.postpone(job)
                    queue.append((job, True))
                else:
                    yield job, outcome
            progress.refresh()
