"""Finding the files that each run reads, and naming a run by its config and their contents."""

import functools
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allennlp.common.checks import ConfigurationError
from allennlp.common.params import Params

from at_allennlp.data.corpora import Corpus, CorpusFiles
from at_allennlp.errors import InputError
from at_allennlp.files import checksum, files_under
from at_allennlp.study.grid import SPLITS, PlannedRun
from at_allennlp.training.overrides import Config
from at_allennlp.training.splits import FROM_CORPUS, choose_files

# AllenNLP's convention for settings that name files: train_data_path, pretrained_file, ...
_FILE_SETTING = re.compile(r"(^|_)(file|path)s?$|^(start_from|teacher)$")


@dataclass(frozen=True)
class Identity:
    """A digest of a run's config and data, and the files that went into it."""

    digest: str
    checksums: dict[Path, str]
    tested_on: Any  # the names and checksums of the files that its test sentences come from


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
