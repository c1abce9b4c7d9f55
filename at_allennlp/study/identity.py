"""Finding the files that each run reads, and naming a run by its config and their contents."""

import copy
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
from at_allennlp.data.input_file import InputFile, files_under
from at_allennlp.errors import InputError
from at_allennlp.study.grid import SPLITS, PlannedRun
from at_allennlp.training.overrides import Config
from at_allennlp.training.splits import FROM_CORPUS, choose_files

# AllenNLP's convention for settings that name files: train_data_path, pretrained_file, ...
_FILE_SETTING = re.compile(r"(^|_)(file|path)s?$|^(start_from|teacher)$")


@dataclass(frozen=True)
class Identity:
    """A digest of a run's config and data, and the files that went into it."""

    digest: str
    files: tuple[InputFile, ...]
    training_lines: int


def check_data(runs: list[PlannedRun]) -> None:
    """Raises one error that lists all data known to be missing. Downloads nothing."""
    checked: set[str] = set()

    def check(run: PlannedRun) -> None:
        paths: list[Path] = []
        _map_paths(run.config, paths.append)
        problems = [f"{path}: there is no such file." for path in paths if not path.exists()]
        corpus = _corpus_settings(run.config)
        if corpus is not None and (key := json.dumps([run.dataset, corpus])) not in checked:
            checked.add(key)
            try:
                _build_corpus(corpus).check()
            except (InputError, ConfigurationError) as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))

    _for_all(runs, check)


def identify(runs: list[PlannedRun]) -> dict[PlannedRun, Identity]:
    """Locates the data, downloading it if need be, and gives each run its identity."""
    check_data(runs)
    identifier = _Identifier()
    identities: dict[PlannedRun, Identity] = {}
    _for_all(runs, lambda run: identities.update({run: identifier.identify(run)}))

    first_with: dict[str, PlannedRun] = {}
    for run, identity in identities.items():
        twin = first_with.setdefault(identity.digest, run)
        if twin is not run:
            raise InputError(
                f"The runs '{twin}' and '{run}' have the same config and data. Correct the "
                "overrides, or leave one out with --variants or --datasets."
            )
    return identities


class _Identifier:
    def __init__(self) -> None:
        self._files: dict[Path, InputFile] = {}
        self._corpora: dict[str, CorpusFiles | InputError] = {}
        self._test_data: dict[str, Any] = {}

    def identify(self, run: PlannedRun) -> Identity:
        used: list[InputFile] = []

        def contents(path: Path) -> list[tuple[str, str]]:
            """Stands in for a path. The name stays, since its extension decides the format."""
            files = [self._read(member) for member in files_under(path)]
            used.extend(files)
            return [(str(file.path.relative_to(path.parent)), file.sha256) for file in files]

        described = _map_paths(run.config, contents)
        described["trainer"].pop("cuda_device", None)
        if described.get("train_share") == 1:
            del described["train_share"]
        data = {split: described.pop(f"{split}_data_path", None) for split in SPLITS}

        # What training sees of a corpus is the files it finds, wherever they lie.
        described.pop("corpus", None)
        if (settings := _corpus_settings(run.config)) is not None:
            chosen = (run.config.get(f"{split}_data_path", FROM_CORPUS) for split in SPLITS)
            corpus = choose_files(lambda: self._locate(settings), *chosen)
            described["corpus"] = [corpus.name, corpus.language, corpus.release]
            for split in SPLITS:
                data[split] = [file for path in getattr(corpus, split) for file in contents(path)]
        self._check_test_data(run, data["train" if run.config.get("fold") else "test"])

        text = json.dumps([described, data], sort_keys=True)
        training = {file[1] for file in data["train"] or [] if isinstance(file, tuple)}
        return Identity(
            digest=hashlib.sha256(text.encode()).hexdigest()[:16],
            files=tuple(used),
            training_lines=sum(file.lines for file in set(used) if file.sha256 in training),
        )

    def _read(self, path: Path) -> InputFile:
        if path not in self._files:
            try:
                self._files[path] = InputFile.read(path)
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}.") from None
        return self._files[path]

    def _locate(self, settings: Config) -> CorpusFiles:
        key = json.dumps(settings, sort_keys=True)
        if key not in self._corpora:
            try:
                self._corpora[key] = _build_corpus(settings).locate()
            except InputError as error:  # Kept, so that a failed download is tried once.
                self._corpora[key] = error
        corpus = self._corpora[key]
        if isinstance(corpus, InputError):
            raise corpus
        return corpus

    def _check_test_data(self, run: PlannedRun, files: Any) -> None:
        if not files:
            raise InputError("There is no test set. Give the data set `test` or `folds`.")
        if self._test_data.setdefault(run.dataset, files) != files:
            raise InputError(
                f"Variant {run.variant!r} is tested on other data than the first variant, so "
                "they cannot be compared. Give the data set a `corpus`, or `train` and `test`."
            )


def _for_all(runs: list[PlannedRun], action: Callable[[PlannedRun], None]) -> None:
    """Goes on after an error, and then raises one that names each problem once."""
    datasets_with: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        try:
            action(run)
        except InputError as error:
            datasets_with[str(error)][run.dataset] = None
    if datasets_with:
        lines = [
            f"  {', '.join(datasets)}: " + problem.replace("\n", "\n    ")
            for problem, datasets in datasets_with.items()
        ]
        raise InputError("\n".join(["Data is missing, so nothing was started:", *lines]))


def _corpus_settings(config: Config) -> Config | None:
    return None if config.get("train_data_path") else config.get("corpus")


def _build_corpus(settings: Config) -> Corpus:
    return Corpus.from_params(Params(copy.deepcopy(settings)))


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
