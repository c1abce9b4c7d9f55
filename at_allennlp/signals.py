"""Making Ctrl-C and SIGTERM end a program in one way, wherever they find it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def is_interruption(error: BaseException) -> bool:
    # By name, since AllenNLP, whose SIGTERM handler raises it, is slow to import.
    return isinstance(error, KeyboardInterrupt) or type(error).__name__ == "SigTermReceived"


@contextmanager
def signals_held() -> Iterator[Callable[[], None]]:
    """A first signal waits until the block ends, or calls what this yields. A second acts at once.

    So no signal lands halfway through writing a file.
    """
    handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        handlers = {each: signal.getsignal(each) for each in _SIGNALS}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    waiting: list[int] = []

    def hold(number: int, _: Any) -> None:
        is_second = bool(waiting)
        waiting[:] = [number]
        if is_second:
            deliver()

    def deliver() -> None:
        if waiting:
            number = waiting.pop()
            handlers[number](number, None)

    for number in handlers:
        signal.signal(number, hold)
    try:
        yield deliver
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    deliver()
