"""Calling functions side by side, each in a fresh process that starts quickly."""

import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import joblib
import torch
from allennlp.common.checks import ConfigurationError

from at_allennlp.errors import InputError

_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
# What a training imports only once it is under way.
_LATE_IMPORTS = ("torch._dynamo",)


@dataclass(frozen=True)
class Failure:
    """Stands for the result of a call that raised, or whose process died."""

    message: str


class Pool:
    """Use it in a `with`, whose end kills what still runs. `gpu` is one that workers will use.

    Workers are forks of a server that imports everything once. Forking this process would not do:
    its thread pools are sized already, and it may have touched CUDA.
    """

    def __init__(self, workers: int, packages: Sequence[str] = (), gpu: int = -1) -> None:
        registering = ("allennlp", "at_allennlp", *packages)
        self._modules = [name for name in sys.modules if name.startswith(registering)]
        self._settings, self._gpu = worker_settings(workers, gpu >= 0), gpu
        self._running: dict[Hashable, tuple[BaseProcess, Connection]] = {}

    def __enter__(self) -> "Pool":
        self._before = {name: os.environ[name] for name in self._settings if name in os.environ}
        os.environ.update(self._settings)
        self._context: Any = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([*self._modules, *_LATE_IMPORTS])
        if self._gpu >= 0:
            # spaCy counts the GPUs as it is imported. Where torch cannot do that through NVML
            # (before 1.13, or with some MIG set-ups), CUDA is then unusable in a fork.
            probe = self._context.Process(target=try_gpu, args=(self._gpu,))
            probe.start()
            probe.join()
            if probe.exitcode != 0:
                self._context = multiprocessing.get_context("spawn")
        return self

    def __exit__(self, *_: Any) -> None:
        for process, _results in self._running.values():
            process.kill()
            process.join()
        for name in self._settings:
            del os.environ[name]
        os.environ.update(self._before)

    def __len__(self) -> int:
        return len(self._running)

    def start(self, key: Hashable, function: Callable[..., Any], *arguments: Any) -> None:
        results, sender = self._context.Pipe(duplex=False)
        task = function, arguments, self._modules, sender
        process = self._context.Process(target=_serve, args=task)
        process.start()
        sender.close()
        self._running[key] = process, results

    def ended(self) -> Iterator[tuple[Any, Any]]:
        """The key and the result or `Failure` of each call that ends within a second."""
        signs = {key: (each.sentinel, results) for key, (each, results) in self._running.items()}
        ready = wait([sign for pair in signs.values() for sign in pair], timeout=1)
        for key, pair in signs.items():
            if any(sign in ready for sign in pair):
                yield key, _collect(*self._running.pop(key))


def worker_settings(workers: int, on_gpu: bool) -> dict[str, str]:
    """The workers' environment variables."""
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, joblib.cpu_count() // workers))
    # NVML counts GPUs without starting CUDA, but counts those of an unusable driver too.
    cuda = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""}
    return {
        **{f"{library}_NUM_THREADS": threads for library in _THREAD_VARIABLES},
        **cuda,
        # The server ignores our sys.path, where AllenNLP may have put the user's packages.
        "PYTHONPATH": os.pathsep.join(sys.path),
        # The notices that AllenNLP's dependencies give as they are imported.
        "PYTHONWARNINGS": "ignore:pkg_resources,ignore::FutureWarning",
    }


def try_gpu(device: int) -> None:
    try:
        torch.zeros(1, device=f"cuda:{device}")
    except RuntimeError:
        sys.exit(1)


def _serve(
    function: Callable[..., Any], arguments: tuple, modules: list[str], results: Connection
) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Just die, as under kill -9. AllenNLP would stop to archive a half-trained model.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for module in modules:
        importlib.import_module(module)  # Already there, unless this process was spawned.
    try:
        result = function(*arguments)
    except (InputError, ConfigurationError) as error:
        result = Failure(str(error))
    except Exception as error:
        traceback.print_exc()
        result = Failure(f"{type(error).__name__}: {error}")
    results.send(result)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(1)


def _collect(process: BaseProcess, results: Connection) -> Any:
    try:
        with results, contextlib.suppress(EOFError, OSError):
            if results.poll():
                return results.recv()
    finally:
        process.join()
    status = process.exitcode or 0
    if status == -signal.SIGKILL:
        return Failure("its process was killed; if memory ran out, use fewer --workers")
    cause = signal.strsignal(-status) if status < 0 else f"status {status}"
    return Failure(f"its process ended early ({cause})")
