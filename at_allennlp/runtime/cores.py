"""Sharing tagging among the cores.

Other threads only run graphs, which ONNX Runtime does without Python's lock. All the rest stays on
the caller's thread, since threads that take turns at that lock lose more than they gain.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import TypeVar

from at_allennlp.runtime.crew import Crew, Job

Task = TypeVar("Task")
Done = TypeVar("Done")
Stage = Sequence[Callable[..., Done]]  # calls that may run side by side

_MOST_THREADS = 4  # Beyond this they would wait for Python, which reads and writes on one.
_AHEAD = 2  # With one, a core would idle whenever the oldest task ran late.


def shared_out(work: Callable[[Task], Done], tasks: Iterable[Task]) -> Callable[[], list[Done]]:
    """Offer tasks to other threads as they are made, ahead of any stages.

    Call the result to join in, and for what they gave.
    """
    crew, remaining = _crew(), iter(tasks)
    own = list(islice(remaining, 1))  # One task needs no thread.
    jobs = [crew.offer(partial(work, task), urgent=True) for task in remaining]
    return lambda: [*map(work, own), *crew.results(jobs, joins_in_others=False)]


def in_stages(stages: Sequence[Stage[Done]], is_shared: bool) -> Callable[[], list[Done]]:
    """Each call is given the results of the stage before. Call the result for the last stage's.

    Other threads begin at once, if the work `is_shared`.
    """
    crew = _crew() if is_shared else Crew(helpers=0)
    jobs: list[Job] = []
    for stage in stages:
        jobs = [crew.offer(call, after=jobs) for call in stage]
    return partial(crew.results, jobs, joins_in_others=True)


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


def _crew() -> Crew:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    threads = min(int(chosen) if chosen.isdecimal() else os.cpu_count() or 1, _MOST_THREADS)
    return _crew_of(os.getpid(), max(threads - 1, 0))


@cache
def _crew_of(process_id: int, helpers: int) -> Crew:
    # One for each process, since a forked child inherits no threads.
    return Crew(helpers)
