"""Choosing which of a study's finished runs are compared."""

from statistics import fmean

from more_itertools import map_reduce

from at_allennlp.errors import InputError
from at_allennlp.files import read_json
from at_allennlp.sentence import ARCS
from at_allennlp.study.folder import Job


def comparable(jobs: list[Job], unfinished: list[Job]) -> list[Job]:
    """Leaves out each setting that lacks a seed or fold, and what would be compared with it."""
    broken = {job.run.cell for job in unfinished}
    whole = [job for job in jobs if job.run.cell not in broken]
    present = {(*_data(job), job.run.variant) for job in whole}
    paired = [job for job in whole if (*_data(job), job.run.baseline) in present]
    return paired if paired == whole else comparable(paired, [])


def select(jobs: list[Job], column: str | None = None) -> set[Job]:
    """
    Of finished runs that differ in alpha, those with the best dev score averaged over seeds, the
    smaller alpha winning a tie; and all runs outside the sweep. Each fold chooses for itself,
    because one fold's dev sentences are another's test sentences.
    """

    def mean_dev_score(rival: list[Job]) -> float:
        scores = [dev_score(job, column) for job in rival]
        if not all(scores):
            raise InputError(f"{rival[0].folder} has no dev accuracy or F1 to choose alpha by.")
        return fmean(score[1] for score in scores if score)

    selected = {job for job in jobs if "alpha" not in job.run.sweep}
    swept = sorted(set(jobs) - selected, key=lambda job: (job.run.sweep["alpha"], job.run.seed))
    contests = map_reduce(swept, lambda job: (*_data(job), job.run.variant, job.run.fold))
    for contest in contests.values():
        rivals = map_reduce(contest, lambda job: job.run.sweep["alpha"])
        selected.update(max(rivals.values(), key=mean_dev_score))
    return selected


def dev_score(job: Job, column: str | None = None) -> tuple[str, float] | None:
    """The name and value of a finished run's dev score: LAS, F1 for spans, or else accuracy."""
    metrics = read_json(job.folder / "metrics.json") or {}
    is_named = "columns" in (read_json(job.folder / "data.json") or {})
    prefix = f"{column}_" if column and is_named else ""
    for name in ["LAS"] if column == ARCS else [f"{prefix}f1", f"{prefix}accuracy"]:
        if (score := metrics.get(f"best_validation_{name}")) is not None:
            return name, score
    return None


def _data(job: Job) -> tuple[str, float | None]:
    return job.run.dataset, job.run.sweep.get("train_share")
