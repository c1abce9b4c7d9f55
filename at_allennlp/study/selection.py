"""Choosing alpha on the dev sets."""

from collections import defaultdict
from collections.abc import Hashable
from statistics import fmean

from at_allennlp.errors import InputError
from at_allennlp.files import read_json
from at_allennlp.study.folder import Job


def dev_score(job: Job, column: str | None = None) -> tuple[str, float] | None:
    """The name and value of a finished run's dev score: F1 for spans, or else accuracy."""
    metrics = read_json(job.folder / "metrics.json") or {}
    is_named = "columns" in (read_json(job.folder / "data.json") or {})
    prefix = f"{column}_" if column and is_named else ""
    for name in (f"{prefix}f1", f"{prefix}accuracy"):
        if (score := metrics.get(f"best_validation_{name}")) is not None:
            return name, score
    return None


def select(jobs: list[Job], column: str | None = None) -> set[Job]:
    """
    Of finished runs that differ in alpha, those with the best dev score averaged over seeds, the
    smaller alpha winning a tie; and all runs outside the sweep. Each fold chooses for itself,
    because one fold's dev sentences are another's test sentences.
    """
    selected = set()
    contests: dict[Hashable, dict[float, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        run = job.run
        if "alpha" in run.sweep:
            contest = run.dataset, run.variant, run.sweep.get("train_share"), run.fold
            contests[contest][run.sweep["alpha"]].append(job)
        else:
            selected.add(job)
    for by_alpha in contests.values():
        rivals = [by_alpha[alpha] for alpha in sorted(by_alpha)]
        selected.update(max(rivals, key=lambda each: _mean_dev_score(each, column)))
    return selected


def _mean_dev_score(jobs: list[Job], column: str | None) -> float:
    scores = []
    for job in jobs:
        if (score := dev_score(job, column)) is None:
            raise InputError(f"{job.folder} has no dev accuracy or F1 by which to choose alpha.")
        scores.append(score[1])
    return fmean(scores)
