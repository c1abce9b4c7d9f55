"""A study from start to end: check the data, train what is not finished, and report."""

import contextlib
import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from at_allennlp.decoding.record import ARCHIVE
from at_allennlp.report import analyze
from at_allennlp.study import grid, recovery
from at_allennlp.study.definition import Study
from at_allennlp.study.folder import Job, StudyFolder, locked
from at_allennlp.study.identity import check_data, identify
from at_allennlp.study.progress import Progress
from at_allennlp.study.scheduling import run_jobs, worker_devices
from at_allennlp.study.selection import dev_score, select
from at_allennlp.study.sharing import share_tables
from at_allennlp.study.worker import ERROR_LOG


def list_runs(study: Study, folder: StudyFolder, shard: tuple[int, int] = (1, 1)) -> None:
    """Prints the runs and their states, writes nothing, and raises if data is missing."""
    runs = grid.expand(study)
    grid.check_configs(runs, study.column)
    # A run's state depends on its data, which a study not yet begun has no reason to download.
    jobs = folder.place(identify(runs)) if folder.has_runs() else []
    states = {job.run: _state(job) for job in jobs}
    listed = {run: states.get(run, "new") for run in grid.shard(runs, *shard)}
    for run, state in listed.items():
        print(f"{state:<9} {run}")
    counts = [f"{count} {state}" for state, count in Counter(listed.values()).items()]
    print(", ".join([f"{len(listed)} runs", *counts]), flush=True)
    check_data(runs)


def run_study(
    study: Study,
    folder: StudyFolder,
    *,
    workers: int | None = None,
    gpus: Sequence[int] = (),
    shard: tuple[int, int] = (1, 1),
    report: bool = True,
    parsing: bool = False,
    packages: Sequence[str] = (),
    archives: bool = True,
) -> bool:
    """Returns whether every run of this shard has finished."""
    runs = grid.expand(study)
    grid.check_configs(runs, study.column)
    devices = worker_devices(workers, gpus or _configured_gpus(runs))
    identities = identify(runs)
    folder.create()
    if moved := folder.set_aside_superseded(identities):
        _say(f"{moved} runs with an earlier config or earlier data were moved to superseded/.")
    jobs = folder.place(identities)

    in_shard = set(grid.shard(runs, *shard))
    own = [job for job in jobs if job.run in in_shard]
    failures = _train(own, devices, packages, study.column, archives)
    unfinished = [job for job in jobs if not recovery.is_finished(job.folder, archives)]
    try:
        if unfinished and shard[1] > 1:
            _say(f"{len(unfinished)} runs are not finished; the last shard to end will report.")
        elif complete := _comparable(jobs, unfinished):
            if unfinished:
                _say(f"Only {len(complete)} of the {len(jobs)} runs can be compared.")
            with locked(folder.report_lock, wait=True):
                selected = select(complete, study.column)
                for job in complete:
                    job.write_labels(selected=job in selected)
                if report:
                    _report(complete, folder, parsing, len(devices), study.column, packages)
    finally:
        _list_failures(failures)
    return not failures


def _train(
    jobs: list[Job], devices: list[int], packages: Sequence[str], column: str | None, archives: bool
) -> dict[Job, str]:
    """Trains the jobs that are not finished, and returns why any failed."""
    finished = [job for job in jobs if recovery.is_finished(job.folder, archives)]
    pending = [job for job in jobs if job not in finished]
    stored = [job.folder for job in finished]
    for folder in stored:
        _delete_spares(folder, archives)
    share_tables(stored)
    _say(
        f"{len(jobs)} runs: {len(finished)} finished, {len(pending)} to train"
        + (f", {min(len(devices), len(pending))} at a time." if pending else ".")
    )
    failures: dict[Job, str] = {}
    if not pending:
        return failures
    with (
        contextlib.closing(Progress(pending, finished, len(devices))) as progress,
        contextlib.closing(run_jobs(pending, devices, packages, progress)) as outcomes,
    ):
        for job, outcome in outcomes:
            if outcome.state == "failed":
                failures[job] = outcome.detail
                progress.end(job, f"FAILED: {outcome.detail}")
                continue
            # Labelled at once, so that a stopped study can be analysed.
            job.write_labels(selected="alpha" not in job.run.sweep)
            _delete_spares(job.folder, archives)
            stored.append(job.folder)
            share_tables(stored)
            score = dev_score(job, column)
            result = f"dev {score[0]} {100 * score[1]:.2f}" if score else "finished"
            progress.end(job, ", ".join(filter(None, [result, outcome.detail])))
    return failures


def _delete_spares(run: Path, archives: bool) -> None:
    recovery.delete_checkpoints(run)
    if not archives and recovery.is_trained(run):
        (run / ARCHIVE).unlink(missing_ok=True)


def _comparable(jobs: list[Job], unfinished: list[Job]) -> list[Job]:
    """Leaves out each setting that lacks a seed or fold, and what would be compared with it."""
    broken = {job.run.cell for job in unfinished}
    kept = [job for job in jobs if job.run.cell not in broken]

    def group(run: grid.PlannedRun, variant: str) -> tuple[str, str, float | None]:
        return run.dataset, variant, run.sweep.get("train_share")

    while True:
        present = {group(job.run, job.run.variant) for job in kept}
        compared = [job for job in kept if group(job.run, job.run.baseline) in present]
        if len(compared) == len(kept):
            return kept
        kept = compared


def _report(
    jobs: list[Job],
    folder: StudyFolder,
    parsing: bool,
    workers: int,
    column: str | None,
    packages: Sequence[str],
) -> None:
    # The user wrote these configs, so the classes that they name by path may load.
    configs = json.dumps([job.run.config for job in jobs])
    named = dict.fromkeys(re.findall(r'"type": "([\w.]+)\.\w+"', configs))
    analyze(
        [job.folder for job in jobs],
        folder.report,
        parsing=parsing,
        workers=workers,
        column=column,
        packages=[*packages, *named],
    )


def _list_failures(failures: dict[Job, str]) -> None:
    if failures:
        _say(f"{len(failures)} runs failed. The same command tries them again.")
    for job, reason in failures.items():
        log = job.folder / ERROR_LOG
        _say(f"  {job.run}: {reason}" + (f"\n    see {log}" if log.exists() else ""))


def _configured_gpus(runs: list[grid.PlannedRun]) -> list[int]:
    devices = {run.config["trainer"].get("cuda_device") for run in runs}
    return sorted(device for device in devices if isinstance(device, int) and device >= 0)


def _state(job: Job) -> str:
    if recovery.is_finished(job.folder, needs_archive=False):
        return "finished"
    return "started" if job.folder.exists() else "new"


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
