"""The thread that runs kernels beside Python's own."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy

from at_allennlp.kernels import jobs

_SLOTS = 32
_WORTH_A_JOB = 30_000  # numbers, for a kernel that passes over them once
_PATIENCE = 20_000  # looks at the slots, about 10 ms, before the idle thread goes to sleep

Describe = Callable[[numpy.ndarray, tuple], None]  # a kernel's `describe_` twin


class _Board:
    """The slots in which calls are offered."""

    def __init__(self, size: int) -> None:
        self.states = numpy.full(size, jobs.IDLE, numpy.int64)
        self.slots = numpy.zeros((size, jobs.SLOT_WORDS), numpy.int64)
        self.free = list(reversed(range(size - jobs.SHARING_SLOTS)))
        # Kept here, so that they outlive the call even if its caller is interrupted.
        self.arguments: dict[int, tuple] = {}
        self.is_wanted = threading.Event()


class _Helper(_Board):
    """A board with a thread that serves it, and sleeps when nothing has come for a while."""

    def __init__(self) -> None:
        super().__init__(_SLOTS)
        self._stops = False
        # Compiled here, or the thread could be holding the compiler's lock at a fork.
        jobs.serve(self.states, self.slots, 0)
        self._thread = threading.Thread(target=self._serve, name="at_allennlp", daemon=True)
        self._thread.start()
        atexit.register(self._stop)

    def _serve(self) -> None:
        while not self._stops:
            self.is_wanted.wait()
            jobs.serve(self.states, self.slots, _PATIENCE)
            self.is_wanted.clear()

    def _stop(self) -> None:
        """Before Python unloads the code that the thread is in."""
        self._stops = True
        self.is_wanted.set()
        self._thread.join()


@cache
def _helper(process_id: int) -> _Helper:
    # One for each process, since a forked child inherits no threads.
    return _Helper()


def board_for_kernels(parallel: bool) -> jobs.Board:
    """For a kernel that shares its work, or breaks off to make urgent calls."""
    board = _helper(os.getpid()) if parallel else _Board(0)
    return board.states, board.slots


class OfferedCall:
    """A kernel's call, offered to the second core. If that has not begun it, `result` makes it."""

    def __init__(self, describe: Describe, arguments: tuple, urgent: bool = True) -> None:
        board: _Board = _helper(os.getpid())
        try:
            self._index = board.free.pop()
        except IndexError:  # The second core has enough to do.
            board, self._index = _Board(1), 0
        self._board, self._urgency = board, jobs.URGENT if urgent else jobs.UNHURRIED
        board.arguments[self._index] = arguments
        describe(board.slots[self._index], arguments)
        jobs.offer(board.states, self._index, self._urgency)
        if not board.is_wanted.is_set():
            board.is_wanted.set()

    def result(self, like: Any = None) -> Any:
        """Ask once. `like` is another result of the same types."""
        board = self._board
        result = jobs.finish(board.states, board.slots, self._index, self._urgency, like)
        del board.arguments[self._index]
        board.free.append(self._index)
        return result


def run_both(
    function: Callable[..., Any], describe: Describe, calls: list[tuple], parallel: bool
) -> list[Any]:
    """The results of one or two calls of a kernel, side by side if `parallel`."""
    if len(calls) == 1 or not parallel:
        return [function(*arguments) for arguments in calls]
    job = OfferedCall(describe, calls[1])
    first = function(*calls[0])
    return [first, job.result(like=first)]


def run_all(
    function: Callable[..., Any],
    describe: Describe,
    calls: Iterable[tuple],
    parallel: bool,
    like: Any = None,
) -> list[Any]:
    """The results of independent calls. Those whose first array is large may run beside Python."""
    results = []
    for arguments in calls:
        is_offered = parallel and arguments[0].size >= _WORTH_A_JOB
        results.append(OfferedCall(describe, arguments) if is_offered else function(*arguments))
    # Last first, as the second core begins at the other end.
    for place, each in reversed(list(enumerate(results))):
        if isinstance(each, OfferedCall):
            results[place] = each.result(like)
    return results
