"""Finding finished runs, and reading what their folders say about them."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from at_allennlp.errors import InputError
from at_allennlp.evaluation.conll18 import as_relations
from at_allennlp.files import read_json
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.passages import WordsInPassage
from at_allennlp.models.archives import ARCHIVE
from at_allennlp.sentence import ARCS, TAGS
from at_allennlp.training.splits import IN_PASSAGE

# What a study adds to the folders of its runs.
LABELS, STUDY_FORMAT = "study_run.json", 1
SUPERSEDED = "superseded"  # the runs of its earlier configs


class Text(NamedTuple):
    """A split's sentences, with the gold tags of one column."""

    words: list[list[str]]
    tags: list[list[str | None]]


@dataclass(eq=False)
class Run:
    """A finished run, seen through one of its columns."""

    folder: Path
    name: str  # The folder, relative to what all the runs have in common.
    config: dict[str, Any]
    data: dict[str, Any]
    metrics: dict[str, Any]
    labels: dict[str, Any]  # From a study; empty for a run that was trained by itself.
    split: str  # "test", or "validation" for a run without a test set.
    column: str | None = None  # None if the model has one column, with no name.

    @cached_property
    def fingerprint(self) -> str:
        """Of the scored words and this column's gold tags, whatever other columns there are."""
        lines = (json.dumps({"tokens": w, TAGS: t}) + "\n" for w, t in zip(*self.gold(self.split)))
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    @property
    def weights(self) -> Path:
        """The file that they are loaded from. A study may have deleted the archive."""
        return self.folder / (ARCHIVE if (self.folder / ARCHIVE).is_file() else "best.th")

    @property
    def seed(self) -> Any:
        return self.labels.get("seed", self.config.get("random_seed"))

    @property
    def fold(self) -> int | None:
        return self.data["fold"]["index"] if self.data.get("fold") else None

    @property
    def metric(self) -> str:
        if self.column == ARCS:
            return "LAS"
        scheme = self.data["columns"][self.column] if self.column else self.data["scheme"]
        return "f1" if scheme else "accuracy"

    @property
    def metric_key(self) -> str:
        """That score's name in the run's metrics, after `validation_` and the like."""
        is_first = self.column is None or self.column == next(iter(self.data["columns"]))
        return self.metric if is_first or self.column == ARCS else f"{self.column}_{self.metric}"

    @property
    def selected(self) -> bool:
        return self.labels.get("selected", True)

    @property
    def tuned(self) -> dict[str, Any]:
        """The swept settings that were chosen on dev."""
        return {k: v for k, v in self.labels.get("sweep", {}).items() if k != "train_share"}

    def text(self, split: str) -> Text:
        """With the gold tags as they are scored."""
        words, tags = self.gold(split)
        return Text(words, self.as_scored(tags, tags))

    def as_scored(self, gold: Sequence[Any], tags: Sequence[Any]) -> list[Any]:
        """Each sentence's tags, in the form in which a right one equals that of `text`."""
        return as_relations(gold, tags) if self.column == ARCS else list(tags)

    def gold(self, split: str) -> Text:
        path = self.folder / "splits" / f"{split}.jsonl"
        try:
            records = [json.loads(line) for line in path.read_bytes().splitlines()]
        except ValueError as error:
            raise InputError(f"{path} is damaged ({error}). Train this run again.") from error
        return Text(list(map(_words_of, records)), [r[self.column or TAGS] for r in records])

    def epochs(self) -> dict[int, dict[str, Any]]:
        """Each epoch's metrics, counting from 1."""
        paths = self.folder.glob("metrics_epoch_*.json")
        return {int(path.stem.rpartition("_")[2]) + 1: _read_json(path) for path in paths}


def find_runs(paths: Iterable[Path], notes: list[str], column: str | None = None) -> list[Run]:
    """The finished runs in or under the paths, each once. `column` is by default the first."""
    folders: dict[Path, None] = {}
    for path in map(Path, paths):
        if path.name == ARCHIVE and path.is_file():
            path = path.parent
        if not path.is_dir():
            problem = "is not a folder" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Name the folders that `allennlp train` wrote.")
        found = list(_run_folders(path))
        if not found:
            raise InputError(f"{path} holds no run. Name the folders that `allennlp train` wrote.")
        folders.update(dict.fromkeys(folder.resolve() for folder in found))
    if not folders:
        raise InputError("There is nothing to analyse. Name at least one finished run.")
    root = os.path.commonpath([folder.parent for folder in folders])
    runs = []
    for folder in folders:
        name = folder.relative_to(root).as_posix()
        in_a_study = all((folder / file).is_file() for file in (LABELS, "metrics.json", "best.th"))
        if in_a_study or (folder / ARCHIVE).is_file():
            runs.append(_read_run(folder, name, column))
        else:
            notes.append(f"The run {name} is left out: it has not finished.")
    if not runs:
        raise InputError(
            f"{next(iter(folders))} has no {ARCHIVE}, so it has not finished. Wait for it, or "
            "resume it with `allennlp train --recover`."
        )
    return runs


def check_column(config: dict[str, Any], column: str | None, where: str) -> None:
    """Raise unless a run of this config learns the column."""
    reader = config.get("dataset_reader")
    if column is None or not isinstance(reader, dict):
        return
    names = [TAGS, str(reader.get("tag_column") or "upos").lower()]
    if reader.get("columns"):
        names = ReadOptions(columns=reader["columns"]).column_names
    if column not in names:
        has = ", ".join(names) if reader.get("columns") else "only one"
        raise InputError(f"{where}: the model has no column {column!r}; it has {has}.")


def _run_folders(folder: Path) -> Iterable[Path]:
    if (folder / "config.json").is_file():
        yield folder
    else:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.is_symlink() and child.name != SUPERSEDED:
                yield from _run_folders(child)


def _read_run(folder: Path, name: str, column: str | None) -> Run:
    for needed in ("data.json", "metrics.json", "splits/train.jsonl", "splits/validation.jsonl"):
        if not (folder / needed).is_file():
            raise InputError(
                f"{folder} has no {needed}. Analysis needs the whole folder of a run whose config "
                'has type: "tagging", as the shipped ones do.'
            )
    config, data, metrics = (
        _read_json(folder / f"{file}.json") for file in ("config", "data", "metrics")
    )
    labels = _read_json(path) if (path := folder / LABELS).exists() else {}
    if labels.get("format_version", STUDY_FORMAT) != STUDY_FORMAT:
        raise InputError(f"{path} is from a newer at_allennlp. Upgrade to analyse it.")
    split = "test" if (folder / "splits/test.jsonl").exists() else "validation"
    check_column(config, column, str(folder))
    named = data.get("columns")
    if named and column and column not in named:
        raise InputError(f"{folder}: its corpus had no {column}. Choose among {', '.join(named)}.")
    column = (column or next(iter(named))) if named else None
    return Run(folder, name, config, data, metrics, labels, split, column)


def _words_of(record: dict[str, Any]) -> list[str]:
    if IN_PASSAGE not in record:
        return record["tokens"]
    passage, start = record[IN_PASSAGE]
    return WordsInPassage(passage, start, len(record["tokens"]))


def _read_json(path: Path) -> dict[str, Any]:
    if (content := read_json(path)) is None:
        raise InputError(f"{path} is damaged. Train this run again.")
    return content
