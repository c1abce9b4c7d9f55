"""A queue of jobs, which a few threads and whoever waits for a result take turns at."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

Job = Future[Any]


class _JobPlan(NamedTuple):
    work: Callable[..., Any]
    after: Sequence[Job]

    def is_ready(self) -> bool:
        return all(job.done() for job in self.after)


class Crew:
    """At most `helpers` threads of its own, each of which ends when no job is ready."""

    def __init__(self, helpers: int) -> None:
        self._room = helpers
        self._waiting: dict[Job, _JobPlan] = {}
        self._changed = threading.Condition()

    def offer(
        self, work: Callable[..., Any], after: Sequence[Job] = (), urgent: bool = False
    ) -> Job:
        """`work` is given the results of the jobs that it comes `after`."""
        job: Job = Future()
        entry = {job: _JobPlan(work, after)}
        with self._changed:
            self._waiting = entry | self._waiting if urgent else self._waiting | entry
            self._wake()
        return job

    def results(self, jobs: Sequence[Job], joins_in_others: bool) -> list[Any]:
        """Meanwhile this thread does those that none has begun, and perhaps any others."""
        while True:
            with self._changed:
                if all(job.done() for job in jobs):
                    return [job.result() for job in jobs]
                job = self._first_ready([*jobs, *self._waiting] if joins_in_others else jobs)
                if job is None:
                    self._changed.wait()
                    continue
                plan = self._waiting.pop(job)
            self._do(job, plan)

    def _first_ready(self, jobs: Iterable[Job]) -> Job | None:
        waiting = filter(self._waiting.__contains__, jobs)
        return next((job for job in waiting if self._waiting[job].is_ready()), None)

    def _wake(self) -> None:
        self._changed.notify_all()
        if self._room and self._first_ready(self._waiting):
            threading.Thread(target=self._help).start()
            self._room -= 1

    def _help(self) -> None:
        while True:
            with self._changed:
                job = self._first_ready(self._waiting)
                if job is None:
                    self._room += 1
                    return
                plan = self._waiting.pop(job)
            self._do(job, plan)

    def _do(self, job: Job, plan: _JobPlan) -> None:
        try:
            job.set_result(plan.work(*(each.result() for each in plan.after)))
        except Exception as error:
            job.set_exception(error)
        except BaseException:  # Ctrl-C is for this thread alone, so another may do the job again.
            with self._changed:
                if not job.done():
                    self._waiting = {job: plan} | self._waiting
            raise
        finally:
            with self._changed:
                self._wake()
