"""Showing how far a study has come, and estimating the time left."""

import sys
import time
from collections import defaultdict
from collections.abc import Hashable
from statistics import fmean

from tqdm import tqdm

from at_allennlp.data.corpus_size import for_size, size_of
from at_allennlp.study.folder import Job
from at_allennlp.study.recovery import recorded_seconds
from at_allennlp.training.trainer import EpochBudget

_DEFAULT_EPOCHS = 20  # The trainer's own default.


class Progress:
    """A line for each run that ends and, on a terminal, a bar."""

    def __init__(self, pending: list[Job], finished: list[Job], workers: int) -> None:
        self._workers = workers
        self._left = set(pending)
        self._total = len(pending) + len(finished)
        self._started: dict[Job, tuple[float, int]] = {}
        self._seconds = {job: took for job in finished if (took := recorded_seconds(job.folder))}
        self._bar = tqdm(
            total=self._total,
            initial=len(finished),
            disable=None,
            leave=False,
            dynamic_ncols=True,
            bar_format="{n}/{total} runs |{bar}| {elapsed}{postfix}",
        )

    def start(self, job: Job) -> None:
        self._started[job] = time.monotonic(), _epochs_done(job)

    def postpone(self, job: Job) -> None:
        del self._started[job]
        self.say(f"{job.run}: another process is training it; this one will wait for it last")

    def end(self, job: Job, result: str) -> None:
        elapsed = time.monotonic() - self._started.pop(job)[0]
        self._left.remove(job)
        if took := recorded_seconds(job.folder):
            self._seconds[job] = took
        self._bar.update()
        count = f"[{self._total - len(self._left)}/{self._total}]"
        times = ", ".join(filter(None, [tqdm.format_interval(elapsed), self._time_left()]))
        self.say(f"{count} {job.run}: {result} ({times})")

    def refresh(self) -> None:
        if not self._bar.disable:
            self._bar.set_postfix_str(self._time_left())

    def say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)

    def close(self) -> None:
        self._bar.close()

    def _time_left(self) -> str:
        now = time.monotonic()
        elapsed = {job: now - started for job, (started, _) in self._started.items()}
        # Until a run has ended, go by the pace of the epochs so far.
        seconds = self._seconds or {
            job: elapsed[job] * _epochs(job) / epochs
            for job, (_, at_start) in self._started.items()
            if (epochs := _epochs_done(job) - at_start) > 0
        }
        if not seconds or not self._left:
            return ""
        left = seconds_left(
            seconds, {job: elapsed.get(job, 0) for job in self._left}, self._workers
        )
        return f"about {tqdm.format_interval(left)} left"


def seconds_left(seconds: dict[Job, float], elapsed: dict[Job, float], workers: int) -> float:
    """
    The time to end the jobs in `elapsed`, given the `seconds` that others took. Each is expected
    to go at the pace of the most similar ones.
    """
    paces: dict[Hashable, list[float]] = defaultdict(list)
    for job, took in seconds.items():
        for kind in _kinds(job):
            paces[kind].append(took / _work(job))
    pace = {kind: fmean(values) for kind, values in paces.items()}
    remaining = [
        max(0.0, _work(job) * next(pace[kind] for kind in _kinds(job) if kind in pace) - spent)
        for job, spent in elapsed.items()
    ]
    return max(sum(remaining) / workers, max(remaining))


def _kinds(job: Job) -> list[Hashable]:
    run = job.run
    return [run.cell, (run.dataset, run.variant), run.variant, None]


def _work(job: Job) -> float:
    return _words(job) * _epochs(job)


def _words(job: Job) -> float:
    """Roughly: most formats have a word a line."""
    return max(1, job.identity.training_lines * (job.run.config.get("train_share") or 1))


def _epochs(job: Job) -> float:
    config = for_size(job.run.config, size_of(_words(job)))
    if epochs := config["trainer"].get("num_epochs"):
        return epochs
    if budget := config.get("epoch_budget"):
        return EpochBudget(**budget).epochs_for(_words(job))
    return _DEFAULT_EPOCHS


def _epochs_done(job: Job) -> int:
    return len(list(job.folder.glob("metrics_epoch_*.json")))
