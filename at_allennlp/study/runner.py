"""A study from start to end: check the data, train what is not finished, and report."""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import joblib
import torch
from more_itertools import map_reduce
from tqdm import tqdm

from at_allennlp.errors import InputError
from at_allennlp.files import read_json
from at_allennlp.report import analyze
from at_allennlp.sentence import ARCS
from at_allennlp.study import grid, worker
from at_allennlp.study.definition import Study
from at_allennlp.study.folder import Job, StudyFolder, check_data, locked, share_tables


@dataclass
class StudyRunner:
    """A study, its folder, and the options of `at-allennlp study`."""

    study: Study
    folder: StudyFolder
    workers: int | None = None
    gpus: Sequence[int] = ()
    shard: tuple[int, int] = (1, 1)
    report: bool = True
    parsing: bool = False
    packages: Sequence[str] = ()
    archives: bool = True

    def list_runs(self) -> None:
        """Prints the runs and their states, writes nothing, and raises if data is missing."""
        runs, states = self._expand(), {}
        # A run's state depends on its data, which a study not yet begun has no reason to download.
        if self.folder.runs.is_dir():
            states = {job.run: _state(self.folder.locate(job)) for job in self._place(runs)}
        listed = {run: states.get(run, "new") for run in grid.shard([*states] or runs, *self.shard)}
        for run, state in listed.items():
            print(f"{state:<9} {run}")
        counts = [f"{count} {state}" for state, count in Counter(listed.values()).items()]
        print(", ".join([f"{len(listed)} runs", *counts]), flush=True)
        check_data(runs)

    def run(self) -> bool:
        """Returns whether every run of this shard has finished."""
        runs = self._expand()
        devices = worker_devices(self.workers, self.gpus or _configured_gpus(runs))
        jobs = self._place(runs)
        self.folder.create()
        if moved := self.folder.set_aside_superseded(jobs):
            _say(f"{moved} runs with an earlier config or earlier data were moved to superseded/.")
        in_shard = set(grid.shard([job.run for job in jobs], *self.shard))
        failures = self._train([job for job in jobs if job.run in in_shard], devices)
        try:
            self._compare(jobs, len(devices))
        finally:
            if failures:
                _say(f"{len(failures)} runs failed. The same command tries them again.", *failures)
        return not failures

    def _expand(self) -> list[grid.PlannedRun]:
        runs = grid.expand(self.study)
        grid.check_configs(runs, self.study.column)
        return runs

    def _place(self, runs: list[grid.PlannedRun]) -> list[Job]:
        """An upgrade may change the shipped recipes, and that must not cost finished runs."""
        jobs, path = self.folder.place(runs), self.folder.path
        if not (self.folder.is_from_another_release() and self.folder.superseded_by(jobs)):
            return jobs
        if earlier := self._on_stored_configs(jobs):
            jobs = self.folder.place(grid.expand(earlier))
        if self.folder.superseded_by(jobs):
            raise InputError(
                f"Another release began {path}, and its runs have other settings or data than this "
                "study now has. Nothing was changed. To train the study, give -s another folder. "
                f"To report on those runs: at-allennlp analyze {path} -o {self.folder.report}"
            )
        _say(
            f"Another release began {path}, so its runs keep the recipe that they had then. "
            "For today's recipe, give -s another folder."
        )
        return jobs

    def _on_stored_configs(self, jobs: list[Job]) -> Study | None:
        """The study with finished runs' configs in place of a shipped base, if it has enough."""
        study = self.study
        stored = {
            job.run.dataset: folder / "config.json"
            for folder, job in self.folder.finished_in_place_of(jobs).items()
            if not study.variants[job.run.variant].overrides
        }
        if not study.follows_shipped_recipe or stored.keys() != study.datasets.keys():
            return None
        datasets = {name: replace(each, base=stored[name]) for name, each in study.datasets.items()}
        return replace(study, datasets=datasets)

    def _train(self, jobs: list[Job], devices: list[int]) -> list[str]:
        """Trains the jobs that are not finished, and returns why any failed."""
        pending = [job for job in jobs if not worker.is_finished(job.folder, self.archives)]
        finished = [job.folder for job in jobs if job not in pending]
        for index, folder in enumerate(finished):
            worker.delete_spares(folder, self.archives)
            share_tables(folder, finished[:index])
        _say(f"{len(jobs)} runs: {len(finished)} finished, {len(pending)} to train.")
        failures: list[str] = []
        if not pending:
            return failures
        with closing(worker.finish_each(pending, devices, self.packages)) as ended:
            for job, how in tqdm(ended, total=len(pending), unit="run", leave=False, disable=None):
                if isinstance(how, worker.Failure):
                    log = job.folder / worker.ERROR_LOG
                    pointer = f"\n    see {log}" if log.exists() else ""
                    failures.append(f"  {job.run}: {how.message}{pointer}")
                    how = f"FAILED: {how.message}"
                else:
                    # Labelled at once, so that a stopped study can be analysed.
                    job.write_labels(selected="alpha" not in job.run.sweep)
                    worker.delete_spares(job.folder, self.archives)
                    share_tables(job.folder, finished)
                    finished.append(job.folder)
                    if score := dev_score(job, self.study.column):
                        how += f", dev {score[0]} {100 * score[1]:.2f}"
                _say(f"[{len(finished) + len(failures)}/{len(jobs)}] {job.run}: {how}")
        return failures

    def _compare(self, jobs: list[Job], workers: int) -> None:
        unfinished = [job for job in jobs if not worker.is_finished(job.folder, self.archives)]
        if unfinished and self.shard[1] > 1:
            _say(f"{len(unfinished)} runs are not finished; the last shard to end will report.")
            return
        complete = comparable(jobs, unfinished)
        if unfinished:
            _say(f"Only {len(complete)} of the {len(jobs)} runs can be compared.")
        with locked(self.folder.locks / "report"):
            selected = select(complete, self.study.column)
            for job in complete:
                job.write_labels(selected=job in selected)
            if complete and self.report:
                # The user wrote these configs, so the classes that they name by path may load.
                configs = json.dumps([job.run.config for job in complete])
                named = sorted(set(re.findall(r'"type": "([\w.]+)\.\w+"', configs)))
                analyze(
                    [job.folder for job in complete],
                    self.folder.report,
                    parsing=self.parsing,
                    workers=workers,
                    column=self.study.column,
                    packages=[*self.packages, *named],
                )


def worker_devices(workers: int | None, gpus: Sequence[int]) -> list[int]:
    """The device of each worker: a worker for each core or GPU unless `workers` says otherwise."""
    for gpu in gpus:
        if not 0 <= gpu < torch.cuda.device_count():
            raise InputError(
                f"There is no GPU {gpu}: torch sees {torch.cuda.device_count()}, numbered from 0."
            )
    devices = list(gpus) or [-1]
    count = workers or len(gpus) or joblib.cpu_count()
    return [devices[index % len(devices)] for index in range(count)]


def _configured_gpus(runs: list[grid.PlannedRun]) -> list[int]:
    devices = {run.config["trainer"].get("cuda_device") for run in runs}
    return sorted(device for device in devices if isinstance(device, int) and device >= 0)


def _state(folder: Path) -> str:
    if worker.is_finished(folder, needs_archive=False):
        return "finished"
    return "started" if folder.exists() else "new"


def _say(*lines: str) -> None:
    tqdm.write("\n".join(lines), file=sys.stderr)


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
