"""The export and the stock tagger take turns, so that the machine's drift falls on both."""

import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from measuring import Job, seconds_of

_ROUNDS = 9
_EXPORT_TRIES = 3  # in each round, as one is over so soon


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


def ratios_in_turns(scratch: Path, stock_threads: int) -> list[float]:
    """For each round, how many times as fast the export tagged. Each has a process of its own."""
    process = partial(ProcessPoolExecutor, 1, get_context("spawn"))
    ratios = []
    with process() as stock, process() as export:
        for _ in range(_ROUNDS):
            theirs = stock.submit(_stock_seconds, scratch, stock_threads).result()
            ours = [export.submit(_export_seconds, scratch).result() for _ in range(_EXPORT_TRIES)]
            ratios.append(theirs / statistics.mean(ours))
    return ratios
