"""Sharing tagging among the cores. ONNX Runtime and SentencePiece let go of Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Done = TypeVar("Done")

_MOST_THREADS = 4  # Beyond this they would wait for Python, which reads and writes on one.
_TASKS_AHEAD = 2


def side_by_side(work: Callable[[Task], Done], tasks: Sequence[Task]) -> list[Done]:
    threads = min(len(tasks), _thread_limit(), _MOST_THREADS)
    if threads < 2:
        return list(map(work, tasks))
    # A pool that outlived the call would be without its threads in a forked process.
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, tasks))


def worked_ahead(work: Callable[[Task], Done], tasks: Iterable[Task]) -> Iterator[Done]:
    """`map`, with the work going on while the caller makes tasks and uses results."""
    if _thread_limit() < 2:
        yield from map(work, tasks)
        return
    begun: deque[Future[Done]] = deque()
    remaining = iter(tasks)
    with ThreadPoolExecutor(_TASKS_AHEAD) as pool:
        while True:
            try:
                task = next(remaining)
            except StopIteration:
                break
            except Exception:  # As with `map`, what came before a fault is still given.
                yield from (each.result() for each in begun)
                raise
            begun.append(pool.submit(work, task))
            if len(begun) > _TASKS_AHEAD:
                yield begun.popleft().result()
        yield from (each.result() for each in begun)


def _thread_limit() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() else os.cpu_count() or 1
