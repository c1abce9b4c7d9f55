"""What a run reads: the top-level keys that name it, and the record that its folder keeps of it."""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

from allennlp.common import FromParams, Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader

from at_allennlp.data.corpora import Corpus, CorpusFiles
from at_allennlp.data.corpora.local import FilesCorpus
from at_allennlp.data.plain_text import PlainText
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.errors import InputError
from at_allennlp.files import checksum, files_under, read_json, write_json
from at_allennlp.sentence import Sentence
from at_allennlp.training.continuing import EarlierModel
from at_allennlp.training.splits import (
    FROM_CORPUS,
    Fold,
    Splits,
    as_json_lines,
    choose_files,
    read_splits,
)
from at_allennlp.training.teacher import Teacher

TEACHERS_LABELS = "model-labelled.jsonl"  # the training file of a run that was given none

# Written with |, which AllenNLP passes on as it is.
Paths = str | list[str] | None


@dataclass
class RunInputs(FromParams):
    """The data settings of docs/training.md. Each thing that they name is read on its first use."""

    dataset_reader: DatasetReader
    validation_dataset_reader: Optional[DatasetReader] = None
    corpus: Optional[Corpus] = None
    train_data_path: Paths = None
    validation_data_path: Paths = FROM_CORPUS
    test_data_path: Paths = FROM_CORPUS
    train_share: float = 1.0
    fold: Optional[Fold] = None
    split_seed: int = 13
    unlabeled_data_path: Paths = None
    unlabeled_format: Optional[str] = None
    unlabeled_ratio: float = 3.0
    teacher: Optional[str] = None
    start_from: Optional[str] = None
    forget_labels: bool = False
    word_list_path: Paths = None

    def __post_init__(self) -> None:
        self.reader = _own_reader(self.dataset_reader)
        self.scoring_reader = _own_reader(self.validation_dataset_reader or self.reader)
        if self.teacher and not self.unlabeled_data_path:
            raise ConfigurationError("A teacher needs text to tag. Set unlabeled_data_path too.")

    @classmethod
    def take_from(cls, config: Params, **extras: Any) -> "RunInputs":
        """Removes its own keys from a whole config."""
        names = [each.name for each in fields(cls) if each.name in config]
        return cls.from_params(Params({name: config.params.pop(name) for name in names}), **extras)

    @property
    def has_only_a_teacher(self) -> bool:
        lacks_corpus = self.corpus is None or self.corpus == FilesCorpus()
        return bool(self.teacher) and lacks_corpus and not self.train_data_path

    @cached_property
    def files(self) -> CorpusFiles:
        paths = self.train_data_path, self.validation_data_path, self.test_data_path
        return choose_files(self.corpus.locate if self.corpus else None, *paths)

    @cached_property
    def earlier(self) -> Optional[EarlierModel]:
        return EarlierModel(Path(self.start_from).expanduser()) if self.start_from else None

    @cached_property
    def teaching_model(self) -> Optional[Teacher]:
        return Teacher(Path(self.teacher).expanduser()) if self.teacher else None

    def _may_be_known(self, sentence: Sentence) -> bool:
        models = self.earlier, self.teaching_model
        return any(model.may_know(sentence) for model in models if model)

    @cached_property
    def splits(self) -> Splits:
        choices = self.fold, self.train_share, self.split_seed, self._may_be_known
        splits = read_splits(self.files, self.reader, self.scoring_reader, *choices)
        if self.earlier and not self.forget_labels:
            held_out = [] if self.files.validation else [splits["validation"]]
            self.earlier.check_labels([splits["train"], *held_out])
        return splits

    @cached_property
    def plain_text(self) -> Optional[PlainText]:
        if not self.unlabeled_data_path:
            return None
        return PlainText(
            self.unlabeled_data_path, self.unlabeled_format, self.reader, self.split_seed
        )

    def record_in(self, folder: Path, with_passages: bool) -> None:
        """Write data.json and the sentences, for analysis. A resumed run checks them instead."""
        files, train = self.files, self.splits["train"]
        sources = {"train": files.train, "validation": files.validation, "test": files.test}
        record: dict[str, Any] = {
            "name": files.name,
            "language": files.language,
            "release": files.release,
            "scheme": train.scheme,
            **({"columns": train.named} if train.named else {}),
            "train_share": self.train_share,
            "fold": asdict(self.fold) if self.fold else None,
            "grouped": True,  # Copies and documents stay in one split.
            "files": {split: _checksummed(paths) for split, paths in sources.items()},
        }
        contents = {}
        for name, split in self.splits.items():
            lines = as_json_lines(split, with_passages and name != "train")
            contents[folder / "splits" / f"{name}.jsonl"] = lines
        # data.json is written last, so splits/ is whole if it is there.
        if earlier := read_json(folder / "data.json"):
            _check_unchanged(folder, earlier, record, contents)
            return
        (folder / "splits").mkdir(exist_ok=True)
        for path, content in contents.items():
            path.write_text(content, encoding="utf-8")
        write_json(folder / "data.json", record)


def _own_reader(reader: DatasetReader) -> TaggedTextReader:
    if not isinstance(reader, TaggedTextReader):
        raise ConfigurationError(
            f'A config of type "tagging" cannot use {type(reader).__name__}. '
            "Its readers are conllu_tags, column_tags and ptb_tags."
        )
    return reader


def _checksummed(paths: list[Path]) -> list[dict[str, str]]:
    files = (file for path in paths for file in files_under(path))
    return [{"path": str(file), "sha256": checksum(file)} for file in files]


def _check_unchanged(
    folder: Path, earlier: dict[str, Any], record: dict[str, Any], contents: dict[Path, str]
) -> None:
    before, now = (
        [[file["sha256"] for file in files] for files in each["files"].values()]
        for each in (earlier, record)
    )
    if before != now:
        raise InputError(
            f"The data has changed since this run began; see {folder / 'data.json'}. "
            "Restore it, or train anew."
        )
    for path, content in contents.items():
        if _words_in(path.read_text(encoding="utf-8")) != _words_in(content):
            raise InputError(f"{path} has other sentences than this run would choose. Train anew.")


def _words_in(lines: str) -> list[list[str]]:
    return [json.loads(line)["tokens"] for line in lines.splitlines()]


def check_clearable(folder: Path, config: Params) -> None:
    """Raise unless `folder` is empty, or is a run's and holds nothing that the new run reads."""
    if not folder.is_dir() or not any(folder.iterdir()):
        return
    remedy = "Nothing was deleted. Give -s another folder."
    if "trainer" not in (read_json(folder / "config.json") or {}):
        raise InputError(f"--force clears only a run's folder, and {folder} is none. {remedy}")
    # AllenNLP does not pass on the config's own path, so that is found on the command line.
    inputs: list[Any] = [*_strings_in(config.params), *filter(os.path.isfile, sys.argv)]
    if config.get("type", None) == "tagging":
        run = RunInputs.take_from(config.duplicate())
        if not run.has_only_a_teacher:
            inputs += [*run.files.train, *run.files.validation, *run.files.test]
    for path in map(Path, filter(os.path.exists, map(os.path.expanduser, inputs))):
        # A link in the folder would be lost, and so would the target of a link into it.
        for place in (path, *path.absolute().parents):
            if place.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"--force would delete {path}, which this run reads. {remedy}")


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
