"""A study's folder: where each run lies, who may write to it, and what the runs share."""

import contextlib
import fcntl
import filecmp
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from more_itertools import first_true

from at_allennlp import __version__
from at_allennlp.errors import InputError
from at_allennlp.files import read_json, replacing, write_json
from at_allennlp.modules.run_files import VECTORS
from at_allennlp.report.runs import LABELS, STUDY_FORMAT, SUPERSEDED
from at_allennlp.study.grid import PlannedRun
from at_allennlp.study.identity import Identity, identify

_POSITION = ("dataset", "variant", "seed", "fold", "sweep")
_SMALLEST_SHARED = 100_000  # bytes


@dataclass(frozen=True, eq=False)
class Job:
    """A run, and its place in a study's folder."""

    run: PlannedRun
    identity: Identity
    folder: Path
    lock: Path

    def write_labels(self, selected: bool) -> None:
        labels = {name: getattr(self.run, name) for name in (*_POSITION, "baseline")}
        content = {"format_version": STUDY_FORMAT, **labels, "selected": selected}
        write_json(self.folder / LABELS, content)


class StudyFolder:
    """The folder that `-s` names. docs/studies.md shows its layout."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.runs = self.path / "runs"
        self.report = self.path / "report"
        self.locks = self.path / "locks"
        self._superseded = self.path / SUPERSEDED
        self._marker = self.path / "study_folder.json"
        self._check()

    def locate(self, job: Job) -> Path:
        """Where the job's folder is now, since it may have been set aside."""
        aside = self._superseded / job.folder.name
        return aside if aside.exists() else job.folder

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        # The marker comes first: another shard may be checking the folder right now.
        if not self._marker.exists():
            write_json(self._marker, {"format_version": STUDY_FORMAT, "begun_by": __version__})
        self.runs.mkdir(exist_ok=True)
        self.locks.mkdir(exist_ok=True)

    def is_from_another_release(self) -> bool:
        marker = read_json(self._marker)
        return marker is not None and marker.get("begun_by") != __version__

    def place(self, runs: list[PlannedRun]) -> list[Job]:
        """A run's folder is found by the digest that ends its name; the rest is for people."""
        folders = [*self._superseded.glob("*"), *self.runs.glob("*")]
        names = {folder.name.rpartition("-")[2]: folder.name for folder in folders}
        jobs = []
        for run, identity in identify(runs).items():
            readable = re.sub(r"[^A-Za-z0-9_.]+", "-", str(run).replace("=", ""))
            name = names.get(identity.digest, f"{readable[:150].strip('-.')}-{identity.digest}")
            jobs.append(Job(run, identity, self.runs / name, self.locks / identity.digest))
        return jobs

    def finished_in_place_of(self, jobs: list[Job]) -> dict[Path, Job]:
        """The finished runs that hold a job's place in the grid, whatever their config and data."""
        positions = [[getattr(job.run, name) for name in _POSITION] for job in jobs]
        found = {}
        for folder in sorted(self.runs.glob("*")):
            labels = read_json(folder / LABELS) or {}
            if (position := list(map(labels.get, _POSITION))) in positions:
                found[folder] = jobs[positions.index(position)]
        return found

    def superseded_by(self, jobs: list[Job]) -> set[Path]:
        return self.finished_in_place_of(jobs).keys() - {job.folder for job in jobs}

    def set_aside_superseded(self, jobs: list[Job]) -> int:
        """So that `analyze` never mixes two configs. Runs that are wanted again come back."""
        superseded = self.superseded_by(jobs)
        for folder in superseded:
            _move(folder, self._superseded)
        for job in jobs:
            _move(self.locate(job), self.runs)
        return len(superseded)

    def _check(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give -s a folder.")
        if "[" in str(self.path):
            raise InputError(
                f"{self.path}: AllenNLP cannot find its checkpoints under a path with '[' in it. "
                "Give -s another folder."
            )
        in_use = self.runs.exists() or self.report.exists()
        if self._marker.exists():
            version = (read_json(self._marker) or {}).get("format_version")
            if version != STUDY_FORMAT:
                raise InputError(
                    f"{self._marker} gives format version {version}, and this at-allennlp reads "
                    f"version {STUDY_FORMAT}. Use the release that made it, or another folder."
                )
        elif in_use:
            raise InputError(
                f"{self.path} has a runs/ or report/ that no study made. Give -s another folder."
            )


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """
    Waits for the lock. A POSIX lock ends with its process however that dies, holds over NFS and,
    unlike flock, is not inherited by a data loader's workers.
    """
    with path.open("a") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield


def share_tables(run: Path, others: list[Path]) -> None:
    """Makes equal files hard links, so that each run can still be moved or deleted by itself."""
    for path in (run / VECTORS).rglob("*"):
        if path.is_file() and path.stat().st_size >= _SMALLEST_SHARED:
            # Only at the same place: two links to one file in a run would be a link in its archive.
            _link_to_an_equal(path, [other / path.relative_to(run) for other in others])


def _link_to_an_equal(path: Path, candidates: list[Path]) -> None:
    existing = list(filter(Path.is_file, candidates))
    if any(map(path.samefile, existing)):
        return
    if original := first_true(existing, pred=lambda each: filecmp.cmp(each, path, shallow=False)):
        # A file system without hard links keeps its copies.
        with contextlib.suppress(OSError), replacing(path) as link:
            link.hardlink_to(original)


def _move(folder: Path, parent: Path) -> None:
    parent.mkdir(exist_ok=True)
    with contextlib.suppress(FileNotFoundError):  # It is new, or another shard has just moved it.
        folder.rename(parent / folder.name)
