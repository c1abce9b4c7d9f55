"""Thread settings that hold for a whole process. `run_each` stays for the first release's users."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Generic, TypeVar

import scipy.linalg  # noqa: F401  Loads the BLAS that compiled code calls, for `_blas` to find.
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
Saved = TypeVar("Saved")


class SharedSetting(Generic[Saved]):
    """A process-wide change that threads hold together: the first makes it, the last undoes it."""

    def __init__(self, change: Callable[[], Saved], undo: Callable[[Saved], object]) -> None:
        self._change, self._undo = change, undo
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock, self.holders = threading.Lock(), 0

    @contextmanager
    def held(self) -> Iterator[Saved]:
        with self._lock:
            if not self.holders:
                self.saved = self._change()
            self.holders += 1
        try:
            yield self.saved
        finally:
            with self._lock:
                self.holders -= 1
                if not self.holders:
                    self._undo(self.saved)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _helper(process_id: int) -> ThreadPoolExecutor:
    # One for each process, since a forked child inherits no threads.
    return ThreadPoolExecutor(1, thread_name_prefix="at_allennlp")


# BLAS's own threads gain little on products this small, and would compete with ours.
_one_blas_thread = SharedSetting(
    lambda: _blas().limit(limits=1), lambda limits: limits.restore_original_limits()
)
blas_on_one_thread = _one_blas_thread.held


def run_each(task: Callable[[int], Result], count: int, parallel: bool) -> list[Result]:
    """[task(0), ..., task(count - 1)], the later ones on a second thread if `parallel`."""
    with blas_on_one_thread():
        if not parallel:
            return [task(index) for index in range(count)]
        others = [_helper(os.getpid()).submit(task, index) for index in range(1, count)]
        return [task(0), *(other.result() for other in others)]
