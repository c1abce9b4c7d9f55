"""Sharing tagging among the cores.

Other threads only run graphs, which ONNX Runtime does without Python's lock. All the rest stays on
the caller's thread, since threads that take turns at that lock lose more than they gain.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TypeVar

Task = TypeVar("Task")
Done = TypeVar("Done")

_MOST_THREADS = 4  # Beyond this they would wait for Python, which reads and writes on one.
_AHEAD = 2  # With one, a core would idle whenever the oldest task ran late.


def shared_out(work: Callable[[Task], Done], tasks: Iterable[Task]) -> list[Done]:
    """Hand tasks to other threads as they are made, and then join in."""
    helpers = min(_thread_limit(), _MOST_THREADS) - 1
    remaining = iter(tasks)
    own = list(islice(remaining, 1 if helpers > 0 else None))  # One task needs no thread.
    # A pool that outlived its tasks would be without its threads in a forked process.
    pool = ThreadPoolExecutor(max(helpers, 1))
    handed = [(task, pool.submit(work, task)) for task in remaining]
    pool.shutdown(wait=False)
    done = list(map(work, own))
    taken_back = {future: work(task) for task, future in handed if future.cancel()}
    return done + [taken_back[each] if each.cancelled() else each.result() for _, each in handed]


def set_going(work: Callable[[Task], Done], task: Task) -> Callable[[], Done]:
    """Hand one task to another thread, if there may be one. Call the result to wait for it."""
    if _thread_limit() < 2:
        return partial(work, task)
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, task)
    pool.shutdown(wait=False)
    return future.result


def worked_ahead(
    begin: Callable[[Task], Callable[[], Done]], tasks: Iterable[Task]
) -> Iterator[Done]:
    """Each task's result, in order. The next tasks are begun before one is finished."""
    waiting: list[Callable[[], Done]] = []
    begun = map(begin, tasks)
    while True:
        try:
            waiting.append(next(begun))
        except StopIteration:
            break
        except Exception:  # As with `map`, what came before a fault is still given.
            yield from (finish() for finish in waiting)
            raise
        if len(waiting) > _AHEAD:
            yield waiting.pop(0)()
    yield from (finish() for finish in waiting)


def _thread_limit() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() else os.cpu_count() or 1
