"""A study's folder: where each run lies, who may write to it, and its labels."""

import contextlib
import fcntl
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.files import read_json, write_json
from at_allennlp.study.grid import PlannedRun
from at_allennlp.study.identity import Identity

FORMAT_VERSION = 1
_LABELS = "study_run.json"
_POSITION = ("dataset", "variant", "seed", "fold", "sweep")


@dataclass(frozen=True, eq=False)
class Job:
    """A run, and its place in a study's folder."""

    run: PlannedRun
    identity: Identity
    folder: Path
    lock: Path

    def labels(self, selected: bool) -> dict[str, Any]:
        labels = {name: getattr(self.run, name) for name in (*_POSITION, "baseline")}
        return {"format_version": FORMAT_VERSION, **labels, "selected": selected}

    def write_labels(self, selected: bool) -> None:
        write_json(self.folder / _LABELS, self.labels(selected))


class StudyFolder:
    """The folder that `-s` names. docs/studies.md shows its layout."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.report = self.path / "report"
        self.report_lock = self.path / "locks" / "report"
        self._runs = self.path / "runs"
        self._superseded = self.path / "superseded"
        self._marker = self.path / "study_folder.json"
        self._check()

    def has_runs(self) -> bool:
        return self._runs.is_dir()

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # The marker comes first: another shard may be checking the folder right now.
            write_json(self._marker, {"format_version": FORMAT_VERSION})
            self._runs.mkdir(exist_ok=True)
            self.report_lock.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None

    def place(self, identities: dict[PlannedRun, Identity]) -> list[Job]:
        """A run's folder is found by the digest that ends its name; the rest is for people."""
        existing = {
            _digest(folder): folder
            for folder in (*self._superseded.glob("*"), *self._runs.glob("*"))
        }
        return [
            Job(
                run,
                identity,
                folder=existing.get(identity.digest) or self._runs / _name(run, identity),
                lock=self.report_lock.with_name(identity.digest),
            )
            for run, identity in identities.items()
        ]

    def set_aside_superseded(self, identities: dict[PlannedRun, Identity]) -> int:
        """
        Moves out of runs/ each finished run whose place in the grid now has another config or
        other data, so that `analyze runs/*` never mixes the two, and moves back those wanted again.
        """
        digests = {identity.digest for identity in identities.values()}
        positions = [[getattr(run, name) for name in _POSITION] for run in identities]
        for folder in list(self._superseded.glob("*")):
            if _digest(folder) in digests:
                _move(folder, self._runs)
        moved = 0
        for folder in list(self._runs.glob("*")):
            labels = None if _digest(folder) in digests else read_json(folder / _LABELS)
            if labels and [labels.get(name) for name in _POSITION] in positions:
                _move(folder, self._superseded)
                moved += 1
        return moved

    def _check(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give -s a folder.")
        if "[" in str(self.path):
            raise InputError(
                f"{self.path}: AllenNLP cannot find its checkpoints under a path with '[' in it. "
                "Give -s another folder."
            )
        in_use = self._runs.exists() or self.report.exists()
        if self._marker.exists():
            version = (read_json(self._marker) or {}).get("format_version")
            if version != FORMAT_VERSION:
                raise InputError(
                    f"{self._marker} gives format version {version}, and this at-allennlp reads "
                    f"version {FORMAT_VERSION}. Use the release that made it, or another folder."
                )
        elif in_use:
            raise InputError(
                f"{self.path} has a runs/ or report/ that no study made. Give -s another folder."
            )


@contextlib.contextmanager
def locked(path: Path, wait: bool) -> Iterator[bool]:
    """
    Yields whether this process now holds the lock. A POSIX lock ends with its process however
    that dies, holds over NFS and, unlike flock, is not inherited by a data loader's workers.
    """
    with path.open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except (BlockingIOError, PermissionError):
            held = False
        yield held


def _name(run: PlannedRun, identity: Identity) -> str:
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", str(run).replace("=", ""))
    return f"{readable[:150].strip('-.')}-{identity.digest}"


def _digest(folder: Path) -> str:
    return folder.name.rpartition("-")[2]


def _move(folder: Path, parent: Path) -> None:
    parent.mkdir(exist_ok=True)
    with contextlib.suppress(FileNotFoundError):  # Another shard has just moved it.
        folder.rename(parent / folder.name)
