"""Expanding a study into its runs, each with a complete training config."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from at_allennlp.errors import InputError
from at_allennlp.report.runs import check_column
from at_allennlp.study.definition import READER_KEYS, DatasetSettings, Study
from at_allennlp.training.settings import Config, apply_overrides, check_config, read_config

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class PlannedRun:
    """One point of the grid, with its whole training config."""

    dataset: str
    variant: str
    baseline: str
    seed: int
    fold: int | None
    sweep: dict[str, float]
    config: Config

    @property
    def cell(self) -> tuple[str, str, tuple[tuple[str, float], ...]]:
        """Shared by the runs that differ only in seed and fold."""
        return self.dataset, self.variant, tuple(self.sweep.items())

    def __str__(self) -> str:
        settings = {**self.sweep, "seed": self.seed, "fold": self.fold}
        described = [f"{name}={value}" for name, value in settings.items() if value is not None]
        return " ".join([self.dataset, self.variant, *described])


def expand(study: Study) -> list[PlannedRun]:
    """Lists the runs seed by seed, so that a study stopped early is balanced."""
    read_base = functools.cache(read_config)
    configs = {
        (dataset, variant): _resolve(study, dataset, variant, read_base)
        for dataset in study.datasets
        for variant in study.variants
    }
    if "alpha" in study.sweep and not any(map(_adversarial_callbacks, configs.values())):
        raise InputError("The study sweeps alpha, but no variant has the adversarial callback.")

    runs = []
    for seed, (name, dataset) in itertools.product(study.seeds, study.datasets.items()):
        folds: list[int | None] = [*range(dataset.folds)] if dataset.folds else [None]
        for fold, variant in itertools.product(folds, study.variants):
            for sweep, config in _sweep(configs[name, variant], study.sweep):
                config.update(random_seed=seed, numpy_seed=seed, pytorch_seed=seed)
                if fold is not None:
                    config["fold"] = {"index": fold, "count": dataset.folds}
                baseline = study.variants[variant].compare_with
                runs.append(PlannedRun(name, variant, baseline, seed, fold, sweep, config))
    return runs


def check_configs(runs: list[PlannedRun], column: str | None) -> None:
    """Raise for the first mistake in any run's config, so that none starts."""
    for run in {run.cell: run for run in runs}.values():
        where = f"Data set {run.dataset!r}, variant {run.variant!r}"
        check_config(run.config, where)
        check_column(run.config, column, where)


def shard(runs: list[PlannedRun], index: int, count: int) -> list[PlannedRun]:
    """Part `index` (from 1) of `count`. Like runs are dealt out in turn, to even the load."""
    dealt = set(sorted(runs, key=lambda run: run.cell)[index - 1 :: count])
    return [run for run in runs if run in dealt]


def _resolve(
    study: Study, dataset_name: str, variant_name: str, read_base: Callable[[Path], Config]
) -> Config:
    dataset, variant = study.datasets[dataset_name], study.variants[variant_name]
    where = f"Data set {dataset_name!r}, variant {variant_name!r}"
    if dataset.base and variant.base:
        raise InputError(f"{where}: both name a `base`. Describe one of them by `overrides`.")
    base = variant.base or dataset.base or study.base
    if base is None:
        raise InputError(f"{where}: no training config. Set `base` in the study.")

    config = apply_overrides(copy.deepcopy(read_base(base)), study.overrides, where)
    config = _with_data(config, dataset, where)
    for overrides in (dataset.overrides, study.command_line_overrides, variant.overrides):
        config = apply_overrides(config, overrides, where)
    if not isinstance(config.get("trainer"), dict):
        raise InputError(f"{where}: {base} has no `trainer`, so it is not a training config.")
    if config.get("distributed"):
        raise InputError(f"{where}: a study gives each run one device. Remove `distributed`.")
    return config


def _with_data(config: Config, dataset: DatasetSettings, where: str) -> Config:
    if dataset.corpus is not None or dataset.train is not None:
        for split in SPLITS:
            config.pop(f"{split}_data_path", None)
    settings = {
        "corpus": dataset.corpus,
        **{f"{split}_data_path": getattr(dataset, split) for split in SPLITS},
        **{f"dataset_reader.{key}": getattr(dataset, key) for key in READER_KEYS},
    }
    given = {key: value for key, value in settings.items() if value is not None}
    return apply_overrides(config, given, where)


def _sweep(
    config: Config, sweep: dict[str, list[float]]
) -> Iterator[tuple[dict[str, float], Config]]:
    names = sorted(name for name in sweep if name != "alpha" or _adversarial_callbacks(config))
    for values in itertools.product(*(sweep[name] for name in names)):
        point = dict(zip(names, values, strict=True))
        swept = copy.deepcopy(config)
        if "alpha" in point:
            for callback in _adversarial_callbacks(swept):
                callback["alpha"] = point["alpha"]
        if "train_share" in point:
            swept["train_share"] = point["train_share"]
        yield point, swept


def _adversarial_callbacks(config: Config) -> list[Config]:
    callbacks = config["trainer"].get("callbacks") or []
    return [
        each for each in callbacks if isinstance(each, dict) and each.get("type") == "adversarial"
    ]
