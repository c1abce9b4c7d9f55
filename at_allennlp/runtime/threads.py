"""The one executor that tagging uses. ONNX Runtime works without Python's lock, so threads do."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import joblib

from at_allennlp.signals import signals_held

Task = TypeVar("Task")
Done = TypeVar("Done")

_MOST_THREADS = 16  # Each holds a batch in memory.
_WORKER = "at_allennlp_worker"


def is_worker_process() -> bool:
    """Pools of all kinds stand on `multiprocessing`, or as in `datasets` on its twin."""
    modules = filter(None, map(sys.modules.get, ("multiprocessing", "multiprocess")))
    return any(module.parent_process() for module in modules)


def thread_count() -> int:
    """One in a worker, thread or process, since the other cores have tasks of their own."""
    if threading.current_thread().name.startswith(_WORKER):
        return 1
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if not chosen.isdecimal() and is_worker_process():
        return 1
    cores = int(chosen) if chosen.isdecimal() else joblib.cpu_count()
    return max(min(cores, _MOST_THREADS), 1)


def in_parallel(work: Callable[[Task], Done], tasks: Iterable[Task]) -> Iterator[Done]:
    """As `map`, a few tasks ahead. Each call has its own threads, so a fork inherits no queue."""
    is_single = isinstance(tasks, list) and len(tasks) <= 1
    threads = 1 if is_single else thread_count()
    if threads == 1:
        yield from map(work, tasks)
        return
    pending: deque[Future[Done]] = deque()
    executor = ThreadPoolExecutor(threads, _WORKER)
    # Ctrl-C inside the executor's own code could leave one of its locks held for ever.
    try:
        for task in tasks:
            with signals_held():
                pending.append(executor.submit(work, task))
            if len(pending) > threads:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        with signals_held():
            executor.shutdown(cancel_futures=True)


def _result(future: Future[Done]) -> Done:
    with signals_held():
        return future.result()
