"""Running the two directions of an LSTM side by side."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  Loads the BLAS that compiled code calls, for `_blas` to find.
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
_is_limited = False


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _helper(process_id: int) -> ThreadPoolExecutor:
    # One for each process, since a forked child inherits no threads.
    return ThreadPoolExecutor(1, thread_name_prefix="at_allennlp")


@contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """BLAS's own threads gain little on products this small, and would compete with ours."""
    global _is_limited
    if _is_limited:  # setting the limit is slow enough to show in a profile
        yield
        return
    _is_limited = True
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _is_limited = False


def run_each(task: Callable[[int], Result], count: int, parallel: bool) -> list[Result]:
    """[task(0), ..., task(count - 1)], the later ones on a second thread if `parallel`."""
    with blas_on_one_thread():
        if not parallel:
            return [task(index) for index in range(count)]
        others = [_helper(os.getpid()).submit(task, index) for index in range(1, count)]
        return [task(0), *(other.result() for other in others)]
