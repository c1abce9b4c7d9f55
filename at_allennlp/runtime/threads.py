"""The one executor that tagging uses. ONNX Runtime works without Python's lock, so threads do."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

import joblib
from more_itertools import chunked, flatten

from at_allennlp.signals import signals_held

Task = TypeVar("Task")
Done = TypeVar("Done")

_MOST_THREADS = 16
_BATCHES_AHEAD = 2  # so that the threads have work while their caller makes the next

_count_cores = cache(joblib.cpu_count)  # It reads several files.


def is_worker_process() -> bool:
    """Pools of all kinds stand on `multiprocessing`, or as in `datasets` on its twin."""
    modules = filter(None, map(sys.modules.get, ("multiprocessing", "multiprocess")))
    return any(module.parent_process() for module in modules)


def thread_count() -> int:
    """One in a worker process, since the other cores have tasks of their own."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if not chosen.isdecimal() and is_worker_process():
        return 1
    cores = int(chosen) if chosen.isdecimal() else _count_cores()
    return max(min(cores, _MOST_THREADS), 1)


def in_parallel(work: Callable[[Task], Done], tasks: Iterable[Task]) -> Iterator[Done]:
    """As `map`, a few tasks ahead."""
    return flatten(batches_in_parallel(work, chunked(tasks, thread_count())))


def batches_in_parallel(
    work: Callable[[Task], Done], batches: Iterable[Sequence[Task]]
) -> Iterator[list[Done]]:
    """The results of each batch's tasks. Each call has its own threads, so a fork inherits none."""
    threads = thread_count()
    pending: deque[list[Callable[[], Done]]] = deque()
    executor = ThreadPoolExecutor(threads)
    # Ctrl-C inside the executor's own code could leave one of its locks held for ever.
    try:
        for tasks in batches:
            if threads == 1 or len(tasks) <= 1:
                pending.append([partial(work, task) for task in tasks])
            else:
                with signals_held():
                    pending.append([executor.submit(work, task).result for task in tasks])
            if len(pending) > _BATCHES_AHEAD:
                yield list(map(_result, pending.popleft()))
        while pending:
            yield list(map(_result, pending.popleft()))
    finally:
        with signals_held():
            executor.shutdown(cancel_futures=True)


def in_background(work: Callable[[], Done]) -> Callable[[], Done]:
    """Starts the work, if there are cores to spare. What it returns waits for the result."""
    if thread_count() == 1:
        return work
    with signals_held():
        executor = ThreadPoolExecutor(1)
        future = executor.submit(work)
        executor.shutdown(wait=False)
    return partial(_result, future.result)


def _result(wait: Callable[[], Done]) -> Done:
    with signals_held():
        return wait()
