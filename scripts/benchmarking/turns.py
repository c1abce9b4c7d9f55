"""The export and the stock tagger take turns, so that the machine's drift falls on both."""

import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from measuring import Job, seconds_of

_ROUNDS = 15
_EXPORT_TRIES = 3  # before and after each of stock's, as one is over so soon


def _stock_seconds(scratch: Path, threads: int) -> float:
    import torch
    from allennlp_systems import import_module_and_submodules, load_stock

    import_module_and_submodules("allennlp_models")
    torch.set_num_threads(threads)
    job = Job("stock", scratch, epochs=0, launched=0)
    return seconds_of(load_stock(job, str(scratch / "stock" / "model.tar.gz")))


def _export_seconds(scratch: Path) -> float:
    from peers import load_export

    return seconds_of(partial(load_export(scratch), scratch / "unseen.conllu"))


def _in_new_process(measure: Callable[..., float], *arguments: Any) -> float:
    """As a user has. A process that has tagged before takes fewer page faults."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def ratios_in_turns(scratch: Path, stock_threads: int) -> list[float]:
    """For each round, how many times as fast the export tagged."""

    def export_turn() -> list[float]:
        return [_in_new_process(_export_seconds, scratch) for _ in range(_EXPORT_TRIES)]

    ratios, before = [], export_turn()
    for _ in range(_ROUNDS):
        theirs = _in_new_process(_stock_seconds, scratch, stock_threads)
        after = export_turn()
        ratios.append(theirs / statistics.mean(before + after))
        before = after
    return ratios
