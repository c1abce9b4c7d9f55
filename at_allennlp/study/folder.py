"""A study's folder: each run's name in it, who may write to a run, and what the runs share."""

import contextlib
import fcntl
import filecmp
import functools
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allennlp.common.checks import ConfigurationError
from allennlp.common.params import Params
from more_itertools import first_true

from at_allennlp import __version__
from at_allennlp.data.corpora import Corpus, CorpusFiles
from at_allennlp.errors import InputError
from at_allennlp.files import checksum, files_under, read_json, replacing, write_json
from at_allennlp.modules.run_files import VECTORS
from at_allennlp.report.runs import LABELS, STUDY_FORMAT, SUPERSEDED
from at_allennlp.study.grid import SPLITS, PlannedRun
from at_allennlp.training.settings import Config
from at_allennlp.training.splits import FROM_CORPUS, choose_files

_POSITION = ("dataset", "variant", "seed", "fold", "sweep")
_SMALLEST_SHARED = 100_000  # bytes
# AllenNLP's convention for settings that name files: train_data_path, pretrained_file, ...
_FILE_SETTING = re.compile(r"(^|_)(file|path)s?$|^(start_from|teacher)$")


@dataclass(frozen=True)
class Identity:
    """A digest of a run's config and data, and the files that went into it."""

    digest: str
    checksums: dict[Path, str]
    tested_on: Any  # the names and checksums of the files that its test sentences come from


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


def check_data(runs: list[PlannedRun]) -> None:
    """Raises one error that lists all data known to be missing. Downloads nothing."""
    datasets_with: dict[str, set[str]] = defaultdict(set)
    for run in {run.cell: run for run in runs}.values():
        paths: list[Path] = []
        _map_paths(run.config, paths.append)
        for path in paths:
            if not path.exists():
                datasets_with[f"{path}: there is no such file."].add(run.dataset)
        try:
            if settings := _corpus_settings(run.config):
                _build_corpus(settings).check()
        except (InputError, ConfigurationError) as error:
            datasets_with[str(error).replace("\n", "\n    ")].add(run.dataset)
    if datasets_with:
        lines = [f"  {', '.join(sorted(names))}: {why}" for why, names in datasets_with.items()]
        raise InputError("\n".join(["Data is missing, so nothing was started:", *lines]))


def identify(runs: list[PlannedRun]) -> dict[PlannedRun, Identity]:
    """Locates the data, downloading it if need be, and gives each run its identity."""
    check_data(runs)
    checksum_of = functools.cache(checksum)
    locate = functools.cache(lambda settings: _build_corpus(settings).locate())
    identities = {run: _identity(run.config, checksum_of, locate) for run in runs}
    first_with: dict[str, PlannedRun] = {}
    tested_on: dict[str, Any] = {}
    for run, identity in identities.items():
        if not identity.tested_on:
            raise InputError(f"{run.dataset} has no test set. Give the data set `test` or `folds`.")
        if tested_on.setdefault(run.dataset, identity.tested_on) != identity.tested_on:
            raise InputError(
                f"The run '{run}' is tested on other data than the first variant, so they cannot "
                "be compared. Give the data set a `corpus`, or `train` and `test`."
            )
        if (twin := first_with.setdefault(identity.digest, run)) is not run:
            raise InputError(
                f"The runs '{twin}' and '{run}' have the same config and data. Correct the "
                "overrides, or leave one out with --variants or --datasets."
            )
    return identities


def _identity(
    config: Config, checksum_of: Callable[[Path], str], locate: Callable[[str], CorpusFiles]
) -> Identity:
    """Users' folders are named by this digest, so what goes into it must not change."""
    used: dict[Path, str] = {}

    def contents(path: Path) -> list[tuple[str, str]]:
        """Stands in for a path. The name stays, since its extension decides the format."""
        used.update(own := {file: checksum_of(file) for file in files_under(path)})
        return [(str(file.relative_to(path.parent)), digest) for file, digest in own.items()]

    described = _map_paths(config, contents)
    described["trainer"].pop("cuda_device", None)
    if described.get("train_share") == 1:
        del described["train_share"]
    data = {split: described.pop(f"{split}_data_path", None) for split in SPLITS}

    # What training sees of a corpus is the files it finds, wherever they lie.
    described.pop("corpus", None)
    if settings := _corpus_settings(config):
        chosen = (config.get(f"{split}_data_path", FROM_CORPUS) for split in SPLITS)
        found = choose_files(lambda: locate(settings), *chosen)
        described["corpus"] = [found.name, found.language, found.release]
        for split in SPLITS:
            data[split] = [file for path in getattr(found, split) for file in contents(path)]
    digest = hashlib.sha256(json.dumps([described, data], sort_keys=True).encode()).hexdigest()
    return Identity(digest[:16], used, data["train" if config.get("fold") else "test"])


def _corpus_settings(config: Config) -> str | None:
    """As JSON, which can be a cache's key. None if the run reads no corpus."""
    is_read = config.get("corpus") is not None and not config.get("train_data_path")
    return json.dumps(config["corpus"]) if is_read else None


def _build_corpus(settings: str) -> Corpus:
    return Corpus.from_params(Params(json.loads(settings)))


def _map_paths(value: Any, action: Callable[[Path], Any], key: str = "") -> Any:
    """A copy of a config with `action`'s result in place of each local path."""
    if isinstance(value, dict):
        return {name: _map_paths(item, action, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_paths(item, action, key) for item in value]
    # AllenNLP also takes URLs, and "(archive)#member" and "archive!member".
    if isinstance(value, str) and _FILE_SETTING.search(key) and value and "://" not in value:
        path = Path(value).expanduser()
        if path.exists() or not re.search(r"\)#|!", value):
            return action(path)
    return value
