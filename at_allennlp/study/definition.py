"""What a study file or `--data` asks for, checked for mistakes."""

import difflib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import NAMED_FIELDS
from at_allennlp.formats.options import SETTINGS
from at_allennlp.formats.reading import read_sentences
from at_allennlp.installation import CONFIGS, shipped_root
from at_allennlp.sentence import ARCS
from at_allennlp.training.settings import (
    Config,
    apply_overrides,
    check_settings,
    read_config,
    read_overrides,
)
from at_allennlp.training.splits import groups_of

# The keys of a data set that go to its reader.
READER_KEYS = [name for name in SETTINGS if name != "columns"]


@dataclass(frozen=True)
class DatasetSettings:
    """An entry of a study's `datasets`."""

    base: Path | None = None
    overrides: Config = field(default_factory=dict)
    corpus: Config | None = None
    train: str | None = None
    validation: str | None = None
    test: str | None = None
    word_column: int | str | None = None
    tag_column: int | str | None = None
    encoding: str | None = None
    folds: int | None = None
    format: str | None = None
    sentence_column: int | str | None = None
    label_names: list[str] | None = None
    scheme: str | None = None
    language: str | None = None


@dataclass(frozen=True)
class VariantSettings:
    """An entry of a study's `variants`."""

    compare_with: str
    base: Path | None = None
    overrides: Config = field(default_factory=dict)


@dataclass
class _Sweep:
    alpha: list[float]
    train_share: list[float]


@dataclass
class _StudyFile:
    base: Path
    overrides: Config
    datasets: dict[str, DatasetSettings]
    variants: dict[str, VariantSettings]
    baseline: str
    seeds: list[int]
    sweep: _Sweep
    column: str


_STUDY_KEYS = [each.name for each in fields(_StudyFile)]


@dataclass(frozen=True)
class Study:
    """A study file, with its defaults filled in. docs/studies.md describes the keys."""

    base: Path | None
    overrides: Config
    command_line_overrides: Config
    datasets: dict[str, DatasetSettings]
    variants: dict[str, VariantSettings]
    seeds: list[int]
    sweep: dict[str, list[float]]
    column: str | None
    follows_shipped_recipe: bool  # Its one base came with the package, and changes with it.

    def narrowed(self, datasets: Sequence[str] | None, variants: Sequence[str] | None) -> "Study":
        """Keeps the named data sets and variants, and the variants those are compared with."""
        _reject_unknown(datasets or [], self.datasets, "--datasets", "data set")
        _reject_unknown(variants or [], self.variants, "--variants", "variant")
        wanted = set(variants or self.variants)
        while needed := {self.variants[name].compare_with for name in wanted} - wanted:
            wanted |= needed
        return replace(
            self,
            datasets={name: self.datasets[name] for name in datasets or self.datasets},
            variants={name: variant for name, variant in self.variants.items() if name in wanted},
        )


def read_study(path: Path, overrides: str = "") -> Study:
    return _parse(read_config(path), overrides, folder=path.parent, source=str(path))


def cross_validation_study(
    path: Path, overrides: str = "", folds: int = 5, column: str | None = None, **reading: Any
) -> Study:
    """Baseline against adversarial on one file. `reading` has any of `READER_KEYS`.

    With a `column` of CoNLL-U, the models learn all four and are compared on that one. With
    `arcs`, they learn trees too, and by the recipe for those.
    """
    content: Config = {
        "column": column,
        "base": str(shipped_root() / CONFIGS / "columns_at.jsonnet"),
        "datasets": {path.stem: {"train": str(path.absolute()), "folds": folds, **reading}},
    }
    if column in NAMED_FIELDS and reading.get("tag_column") is None:
        content["overrides"] = {"dataset_reader.columns": list(NAMED_FIELDS)}
    if column == ARCS:
        content["base"] = str(shipped_root() / CONFIGS / "ud_parse_at.jsonnet")
        content["overrides"] = {"dataset_reader.type": "column_tags", "splitter": False}
    study = _parse(content, overrides, folder=Path(), source="--data")

    # Read once now, so that a bad file gives one message and not one from every run.
    settings = {
        key: study.command_line_overrides.get(f"dataset_reader.{key}", reading.get(key))
        for key in SETTINGS
        if key != "scheme"
    }
    count = len(groups_of(list(read_sentences(path, **_without_nulls(settings)))))
    if count < 2 * folds:
        raise InputError(
            f"{path} has {count} distinct sentences or documents, and {folds} folds need at least "
            f"{2 * folds}. Are the sentences separated by blank lines? If so, use fewer --folds."
        )
    return study


def _parse(content: Config, overrides: str, *, folder: Path, source: str) -> Study:
    """`overrides` is the text of `-o`. Base configs are looked for relative to `folder`."""
    of_study, of_runs = _split_overrides(overrides)
    defaults = {
        "overrides": {},
        "datasets": {"data": {}},
        "variants": {"baseline": {"overrides": {"trainer.callbacks": []}}, "adversarial": {}},
        "baseline": "baseline",
        "seeds": [1, 2, 3],
        "sweep": {},
    }
    content = apply_overrides({**defaults, **_without_nulls(content)}, of_study, "--overrides")
    content = {**defaults, **_without_nulls(content)}
    for key in ("datasets", "variants", "sweep"):
        content[key] = _without_nulls(content[key], depth=2)
    check_settings(content, _StudyFile, source)
    for key in ("datasets", "variants"):
        if not content[key]:
            raise InputError(f"{source}: {key} is empty; name at least one.")
    for key, values in {"seeds": content["seeds"], **content["sweep"]}.items():
        if not values or len(set(values)) < len(values):
            raise InputError(f"{source}: {key} is {json.dumps(values)}; list different numbers.")

    def located(entry: Config) -> Config:
        return {**entry, "base": folder / entry["base"]} if "base" in entry else entry

    datasets = {
        name: DatasetSettings(**located(each)) for name, each in content["datasets"].items()
    }
    for name, dataset in datasets.items():
        _check_dataset(dataset, f"{source}: datasets.{name}")
    baseline = content["baseline"]
    variants = {
        name: VariantSettings(**{"compare_with": baseline, **located(entry)})
        for name, entry in content["variants"].items()
    }
    for name, variant in variants.items():
        if variant.compare_with not in variants:
            raise InputError(
                f"{source}: variant {name!r} is compared with {variant.compare_with!r}, which is "
                f"not a variant. Set `baseline` or `compare_with` to one of: {', '.join(variants)}."
            )
    base = located(content).get("base")
    is_shipped = base is not None and base.resolve().is_relative_to(shipped_root() / CONFIGS)
    entries = [of_study, *content["datasets"].values(), *content["variants"].values()]
    return Study(
        base=base,
        overrides=content["overrides"],
        command_line_overrides=of_runs,
        datasets=datasets,
        variants=dict(sorted(variants.items(), key=lambda item: item[0] != baseline)),
        seeds=content["seeds"],
        sweep=content["sweep"],
        column=content.get("column"),
        follows_shipped_recipe=is_shipped and not any("base" in each for each in entries),
    )


def _split_overrides(text: str) -> tuple[Config, Config]:
    """Parts `-o` into what changes the study and what changes every run's config."""
    of_study, of_runs = {}, {}
    for key, value in read_overrides(text).items():
        head = key.partition(".")[0]
        if head in _STUDY_KEYS:
            of_study[key] = value
        elif close := difflib.get_close_matches(head, _STUDY_KEYS, n=1, cutoff=0.8):
            raise InputError(f"--overrides: unknown key {head!r}. Did you mean {close[0]!r}?")
        else:
            of_runs[key] = value
    return of_study, of_runs


def _check_dataset(dataset: DatasetSettings, where: str) -> None:
    if dataset.corpus is not None and dataset.train is not None:
        raise InputError(f"{where} has both `corpus` and `train`; keep one.")
    if dataset.folds is not None and dataset.folds < 2:
        raise InputError(f"{where}: cross-validation needs 2 folds or more, not {dataset.folds}.")
    if dataset.folds is not None and dataset.test:
        raise InputError(
            f"{where}: `folds` takes the test sets from the training file, so `test` would be "
            "ignored. Remove one of the two."
        )


def _reject_unknown(names: Collection[str], known: Collection[str], where: str, noun: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{where}: unknown {noun} {name!r}; use {', '.join(known)}.")


def _without_nulls(value: Any, depth: int = 1) -> Any:
    if not depth or not isinstance(value, dict):
        return value
    return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
