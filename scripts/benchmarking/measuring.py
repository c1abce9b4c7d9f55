"""What measuring every system shares. Arguments: system, scratch folder, epochs, launch time."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from at_allennlp.formats.reading import read_sentences


class Job(NamedTuple):
    system: str
    scratch: Path
    epochs: int
    launched: float

    @classmethod
    def from_arguments(cls) -> "Job":
        return cls(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))

    def write_columns(self, name: str, path: Path, separator: str, end: str) -> None:
        """For readers that do not know CoNLL-U. They split on spaces, so words lose theirs."""
        with path.open("w", encoding="utf-8") as file:
            for sentence in read_sentences(self.scratch / f"{name}.conllu"):
                pairs = zip(sentence.words, sentence.tags)
                file.write(separator.join(f"{'_'.join(w.split())}\t{t}" for w, t in pairs) + end)

    def report(self, **figures: Any) -> None:
        (self.scratch / f"{self.system}.json").write_text(json.dumps(figures))


def data_paths(scratch: Path) -> dict[str, str]:
    """For one of our configs. Without a dev set, one would be held out of the epoch."""
    return {
        "train_data_path": str(scratch / "train.conllu"),
        "validation_data_path": str(scratch / "unseen.conllu"),
    }


def seconds_of(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def _seconds_on(threads: int, trial: Callable[[], float]) -> float:
    import torch

    torch.set_num_threads(threads)
    return trial()


def second_core_gain(trial: Callable[[], float]) -> float:
    """One thread and two take turns, so that the machine's drift falls on both."""
    return statistics.median(_seconds_on(1, trial) / _seconds_on(2, trial) for _ in range(21))


def use_best_threads(trial: Callable[[], float]) -> int:
    """Try torch's thread counts on a short trial, and leave the fastest set."""
    import torch

    cores = joblib.cpu_count()
    counts = sorted({min(count, cores) for count in (1, 2, 4, 8)})
    # They take turns, or a slow spell of the machine could leave a system with too few threads.
    rounds = [[_seconds_on(count, trial) for count in counts] for _ in range(3)]
    seconds = dict(zip(counts, map(min, zip(*rounds))))
    torch.set_num_threads(best := min(seconds, key=seconds.__getitem__))
    return best


def tagging_figures(load: Callable[[], Callable[[], Any]]) -> dict[str, float]:
    """`load` gives a function that tags the file. Each use loads anew, so no cache is warm."""
    loading = []

    def trial() -> float:
        start = time.perf_counter()
        tag = load()
        loading.append(time.perf_counter() - start)
        return seconds_of(tag)

    threads = use_best_threads(trial)
    return {
        "tagging_threads": threads,
        "tagging_seconds": statistics.median(trial() for _ in range(3)),
        "loading_seconds": statistics.median(loading),
    }


def tag_file_with(job: Job, tag: Callable[[list[list[str]]], list[list[str]]]) -> None:
    """Read the file, tag it in batches of 64 sentences, and write words and tags."""
    sentences = [sentence.words for sentence in read_sentences(job.scratch / "unseen.conllu")]
    with (job.scratch / "tagged.tsv").open("w", encoding="utf-8") as file:
        for start in range(0, len(sentences), 64):
            batch = sentences[start : start + 64]
            for words, tags in zip(batch, tag(batch), strict=True):
                file.write("".join(f"{word}\t{tag}\n" for word, tag in zip(words, tags)) + "\n")
