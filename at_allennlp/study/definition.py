"""What a study file says, checked for mistakes."""

import difflib
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from allennlp.common.params import Params, parse_overrides, with_overrides

from at_allennlp.formats.errors import InputError

Config = dict[str, Any]

_STUDY_KEYS = ("base", "overrides", "datasets", "variants", "baseline", "seeds", "sweep")
_SWEEP_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "alpha": ("numbers above 0", lambda value: type(value) in (int, float) and value > 0),
    "train_share": (
        "numbers above 0 and at most 1",
        lambda value: type(value) in (int, float) and 0 < value <= 1,
    ),
}


@dataclass(frozen=True)
class Dataset:
    base: Path | None = None
    overrides: Config = field(default_factory=dict)
    corpus: Config | None = None
    train: str | None = None
    validation: str | None = None
    test: str | None = None
    word_column: int | None = None
    tag_column: int | str | None = None
    encoding: str | None = None
    folds: int | None = None


@dataclass(frozen=True)
class Variant:
    compare_with: str
    base: Path | None = None
    overrides: Config = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    base: Path | None
    overrides: Config
    command_line_overrides: Config
    datasets: dict[str, Dataset]
    variants: dict[str, Variant]
    seeds: list[int]
    sweep: dict[str, list[float]]

    def narrowed(self, datasets: Sequence[str] | None, variants: Sequence[str] | None) -> "Study":
        """Keeps the named data sets and variants, and the variants those are compared with."""
        _reject_unknown(datasets or [], self.datasets, "--datasets", "data set")
        _reject_unknown(variants or [], self.variants, "--variants", "variant")
        kept = set(variants or self.variants)
        while needed := {self.variants[name].compare_with for name in kept} - kept:
            kept |= needed
        return replace(
            self,
            datasets={name: self.datasets[name] for name in datasets or self.datasets},
            variants={name: variant for name, variant in self.variants.items() if name in kept},
        )


def read_jsonnet(path: Path) -> Config:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        content = Params.from_file(str(path)).as_dict(quiet=True)
    except RuntimeError as error:
        raise InputError(f"{path} is not valid Jsonnet: {str(error).strip()}") from None
    return _expect(content, dict, str(path), "an object")


def apply_overrides(config: Config, overrides: Config, where: str) -> Config:
    # One at a time, so that "a.b" can refine what "a" has just set.
    for key in sorted(overrides):
        try:
            config = with_overrides(config, {key: overrides[key]})
        except ValueError:
            parent = key.rpartition(".")[0]
            raise InputError(
                f"{where}: cannot set {key!r}, because {parent!r} is missing, null or too short "
                f"a list. Correct the name, or set {parent!r} as a whole."
            ) from None
    return config


def read_study(path: Path, overrides: str = "") -> Study:
    return parse_study(read_jsonnet(path), overrides, folder=path.parent, source=str(path))


def parse_study(content: Config, overrides: str, *, folder: Path, source: str) -> Study:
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
    _reject_unknown(content, _STUDY_KEYS, source, "key")

    def entries(key: str, kind: type) -> dict[str, Config]:
        named = _without_nulls(_expect(content[key], dict, f"{source}: {key}", "an object"))
        if not named:
            raise InputError(f"{source}: {key} is empty; name at least one.")
        known = [each.name for each in fields(kind)]
        return {
            name: _parse_entry(entry, known, folder, f"{source}: {key}.{name}")
            for name, entry in named.items()
        }

    datasets = {name: Dataset(**entry) for name, entry in entries("datasets", Dataset).items()}
    for name, dataset in datasets.items():
        _check_dataset(dataset, f"{source}: datasets.{name}")

    baseline = _expect(content["baseline"], str, f"{source}: baseline", "a variant's name")
    variants = {
        name: Variant(**{"compare_with": baseline, **entry})
        for name, entry in entries("variants", Variant).items()
    }
    for name, variant in variants.items():
        if variant.compare_with not in variants:
            raise InputError(
                f"{source}: variant {name!r} is compared with {variant.compare_with!r}, which is "
                f"not a variant. Set `baseline` or `compare_with` to one of: {', '.join(variants)}."
            )

    sweep = _without_nulls(_expect(content["sweep"], dict, f"{source}: sweep", "an object"))
    _reject_unknown(sweep, _SWEEP_RULES, f"{source}: sweep", "setting")
    for name, values in sweep.items():
        _check_list(values, f"{source}: sweep.{name}", *_SWEEP_RULES[name])
    _check_list(
        content["seeds"],
        f"{source}: seeds",
        "whole numbers from 0 to 4294967295",
        lambda seed: type(seed) is int and 0 <= seed < 2**32,
    )
    shared = _parse_entry(
        {key: content.get(key) for key in ("base", "overrides")}, _STUDY_KEYS, folder, source
    )
    return Study(
        base=shared.get("base"),
        overrides=shared["overrides"],
        command_line_overrides=of_runs,
        datasets=datasets,
        variants=dict(sorted(variants.items(), key=lambda item: item[0] != baseline)),
        seeds=content["seeds"],
        sweep=sweep,
    )


def _split_overrides(text: str) -> tuple[Config, Config]:
    """Parts `-o` into what changes the study and what changes every run's config."""
    try:
        overrides = _expect(parse_overrides(text), dict, "--overrides", "an object")
    except RuntimeError as error:
        raise InputError(f"--overrides is not valid Jsonnet: {str(error).strip()}") from None
    of_study, of_runs = {}, {}
    for key, value in overrides.items():
        head = key.partition(".")[0]
        if head in _STUDY_KEYS:
            of_study[key] = value
        elif close := difflib.get_close_matches(head, _STUDY_KEYS, n=1, cutoff=0.8):
            raise InputError(f"--overrides: unknown key {head!r}. Did you mean {close[0]!r}?")
        else:
            of_runs[key] = value
    return of_study, of_runs


def _parse_entry(entry: Any, known: Collection[str], folder: Path, where: str) -> Config:
    entry = _without_nulls(_expect(entry, dict, where, "an object"))
    _reject_unknown(entry, known, where, "key", " Changes to the config go under `overrides`.")
    for key, value in entry.items():
        if key in ("overrides", "corpus"):
            _expect(value, dict, f"{where}: {key}", "an object")
        elif key in ("word_column", "folds"):
            _expect(value, int, f"{where}: {key}", "a whole number")
        elif key != "tag_column":
            _expect(value, str, f"{where}: {key}", "a string")
    if "base" in entry:
        entry["base"] = folder / entry["base"]
    return entry


def _check_dataset(dataset: Dataset, where: str) -> None:
    if dataset.corpus is not None and dataset.train is not None:
        raise InputError(f"{where} has both `corpus` and `train`; keep one.")
    if dataset.folds is not None and dataset.folds < 2:
        raise InputError(f"{where}: cross-validation needs 2 folds or more, not {dataset.folds}.")
    if dataset.folds is not None and dataset.test:
        raise InputError(
            f"{where}: `folds` takes the test sets from the training file, so `test` would be "
            "ignored. Remove one of the two."
        )


def _check_list(values: Any, where: str, described: str, is_valid: Callable[[Any], bool]) -> None:
    valid = isinstance(values, list) and values and all(map(is_valid, values))
    if not valid or len(set(values)) < len(values):
        raise InputError(
            f"{where} must be a list of different {described}, not {json.dumps(values)}."
        )


def _expect(value: Any, kind: type, where: str, described: str) -> Any:
    if type(value) is not kind:
        raise InputError(f"{where} must be {described}, not {json.dumps(value)}.")
    return value


def _reject_unknown(
    names: Collection[str], known: Collection[str], where: str, noun: str, hint: str = ""
) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{where}: unknown {noun} {name!r}; use {', '.join(known)}.{hint}")


def _without_nulls(mapping: Config) -> Config:
    return {key: value for key, value in mapping.items() if value is not None}
