"""Running ONNX graphs, on several cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Optional, TypeVar

import numpy

# Otherwise ONNX Runtime reports its use to its maker. It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime  # noqa: E402

Task = TypeVar("Task")
Done = TypeVar("Done")

_MOST_THREADS = 4  # Beyond this they would wait for Python, which reads and writes on one.


class Session:
    """A graph with one output. Each call runs on its caller's thread alone."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised, so they need no printing.
        options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ValueError(str(error)) from error

    def __call__(self, **inputs: numpy.ndarray) -> numpy.ndarray:
        return self._session.run(None, inputs)[0]


def side_by_side(work: Callable[[Task], Done], tasks: Sequence[Task]) -> list[Done]:
    threads = min(len(tasks), _thread_limit() or 1, _MOST_THREADS)
    if threads < 2:
        return list(map(work, tasks))
    # A pool that outlived the call would be without its threads in a forked process.
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, tasks))


def _thread_limit() -> Optional[int]:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() else os.cpu_count()
