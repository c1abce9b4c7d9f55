"""Choosing a run's training, validation and test sentences, and recording the choice."""

import heapq
import json
import logging
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Optional

from allennlp.common import FromParams
from allennlp.common.checks import ConfigurationError

from at_allennlp.data.corpora.corpus import CorpusFiles, existing_paths
from at_allennlp.data.fields import normalize
from at_allennlp.data.input_file import InputFile, files_under
from at_allennlp.data.plain_text import PlainText
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.errors import InputError, quoted
from at_allennlp.files import read_json, write_json
from at_allennlp.formats.labels.features import in_ud_order
from at_allennlp.formats.passages import WordsInPassage
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.sentence import FEATURES, LEMMAS, Sentence

logger = logging.getLogger(__name__)

# The default of a path setting: null is taken, as it means "no such file".
FROM_CORPUS: Any = object()
IN_PASSAGE = "in passage"  # a key in splits/ that no column can have
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 500  # sentences

Splits = dict[str, TaggedText]  # "train", "validation" and perhaps "test"


@dataclass
class Fold(FromParams):
    """One of `count` folds of the training data, to serve as the test set."""

    index: int
    count: int

    def __post_init__(self) -> None:
        if self.count < 2 or not 0 <= self.index < self.count:
            raise ConfigurationError(f"{self} needs a count of 2 or more, and an index below it.")


def _paths(setting: str, value: Any, default: list[Path]) -> list[Path]:
    return default if value is FROM_CORPUS else existing_paths(setting, value)


def choose_files(
    locate_corpus: Optional[Callable[[], CorpusFiles]], train: Any, validation: Any, test: Any
) -> CorpusFiles:
    """The corpus's files, less what the path settings replace. Another training file drops all."""
    if own := _paths("train_data_path", train, []):
        files = CorpusFiles(own, [], [], name=own[0].stem)
    elif locate_corpus is not None:
        files = locate_corpus()
    else:
        raise ConfigurationError("The config needs a `corpus` or a `train_data_path`.")
    test_files = _paths("test_data_path", test, files.test)
    return replace(
        files,
        validation=_paths("validation_data_path", validation, files.validation),
        test=test_files,
        # Published figures go with a release's own test set.
        release=files.release if test_files == files.test else None,
    )


def _divide(
    text: TaggedText,
    seed: str,
    start: int,
    stop: int,
    goes_last: Optional[Callable[[Sentence], bool]] = None,
) -> tuple[TaggedText, TaggedText]:
    """Places `start` to `stop` of a seeded shuffle, and the rest; both in the file's order."""
    order = list(range(len(text.sentences)))
    random.Random(seed).shuffle(order)
    if goes_last is not None:
        order.sort(key=lambda index: goes_last(text.sentences[index]))
    chosen = set(order[start:stop])
    inside, outside = (
        [sentence for i, sentence in enumerate(text.sentences) if (i in chosen) == wanted]
        for wanted in (True, False)
    )
    return replace(text, sentences=inside), replace(text, sentences=outside)


def _has_tag(sentence: Sentence) -> bool:
    return any(map(any, sentence.columns.values()))


def _without_empty_columns(text: TaggedText) -> TaggedText:
    kept = [name for name in text.named if text.values(name)]
    return text.with_only(kept) if 0 < len(kept) < len(text.named) else text


def read_splits(
    files: CorpusFiles,
    reader: TaggedTextReader,
    validation_reader: TaggedTextReader,
    fold: Optional[Fold],
    train_share: float,
    seed: int,
    is_known: Optional[Callable[[Sentence], bool]] = None,
) -> Splits:
    """A sentence that `is_known` to the model already is the last choice for holding out."""
    if not 0 < train_share <= 1:
        raise ConfigurationError(f"train_share is {train_share}; it must be above 0 and at most 1.")
    whole = _without_empty_columns(reader.read_text(files.train))
    # Sentences without a tag cannot be scored, so none is held out.
    untagged = [sentence for sentence in whole.sentences if not _has_tag(sentence)]
    train = replace(whole, sentences=list(filter(_has_tag, whole.sentences)))
    size = len(train.sentences)
    if not size:
        raise InputError(
            f"{files.train[0]}: no word has a tag (`_` means unknown). Check the reader's "
            "tag_column. Text without tags goes in unlabeled_data_path."
        )
    splits = {}
    if fold is not None:
        start, stop = (size * index // fold.count for index in (fold.index, fold.index + 1))
        splits["test"], train = _divide(train, f"{seed} fold", start, stop)
    elif files.test:
        test = validation_reader.read_text(files.test, train.columns)
        if any(map(_has_tag, test.sentences)):
            splits["test"] = test
        else:
            logger.warning("%s has no tags, so there will be no test score.", files.test[0])
    if files.validation:
        splits["validation"] = validation_reader.read_text(files.validation, train.columns)
        if not any(map(_has_tag, splits["validation"].sentences)):
            raise InputError(
                f"{files.validation[0]}: no word has a tag, so it cannot choose the best epoch. "
                "Set validation_data_path to a tagged file, or to null to hold sentences out."
            )
    else:
        count = min(max(1, round(_HELD_OUT_SHARE * len(train.sentences))), _MOST_HELD_OUT)
        splits["validation"], train = _divide(train, f"{seed} validation", 0, count, is_known)
    count = max(1, round(train_share * len(train.sentences)))
    train, _ = _divide(train, f"{seed} share", 0, count)
    if not all(split.sentences for split in (train, *splits.values())):
        raise InputError(
            f"{files.train[0]} has too few tagged sentences ({size}) to hold any out. "
            "Add more, or give a validation_data_path."
        )
    for column in train.columns:
        if len(values := train.values(column.name)) == 1:
            logger.warning(
                "%s: the column `%s` has the single label %s, so there is nothing to learn, and "
                "its scores mean nothing. Check that the reader takes the right column.",
                files.train[0],
                column.name,
                quoted(values.pop()),
            )
    return {"train": replace(train, sentences=train.sentences + untagged), **splits}


def with_unlabeled(train: TaggedText, text: PlainText, ratio: float, seed: int) -> TaggedText:
    """With a random sample of plain sentences, whose tags are unknown."""
    generator, count = random.Random(seed), round(ratio * len(train.sentences))
    sample = heapq.nsmallest(count, text.once(), key=lambda _: generator.random())
    logger.info("Mixing in %d unlabelled sentences.", len(sample))
    sentences = list(train.sentences)
    for words in sample:
        unknown: list[Optional[str]] = [None] * len(words)
        sentences.append(Sentence(words, unknown, columns=dict.fromkeys(train.named, unknown)))
    return replace(train, sentences=sentences)


def _describe(path: Path) -> list[dict[str, str]]:
    files = map(InputFile.read, files_under(path))
    return [{"path": str(file.path), "sha256": file.sha256} for file in files]


def record_splits(
    folder: Path, files: CorpusFiles, splits: Splits, passages: bool = False, **settings: Any
) -> None:
    """Write data.json, and the sentences themselves, so that analysis needs only the run folder."""
    sources = {"train": files.train, "validation": files.validation, "test": files.test}
    record = {
        "name": files.name,
        "language": files.language,
        "release": files.release,
        "scheme": splits["train"].scheme,
        **({"columns": splits["train"].named} if splits["train"].named else {}),
        **settings,
        "files": {
            split: [entry for path in paths for entry in _describe(path)]
            for split, paths in sources.items()
        },
    }
    path = folder / "data.json"
    # Only a recovered run has a record; data.json is written last, and splits/ is whole by then.
    if earlier := read_json(path):
        if _checksums(earlier) != _checksums(record):
            raise InputError(
                f"The data has changed since this run began; see {path}. Restore it, or train anew."
            )
        return
    (folder / "splits").mkdir(exist_ok=True)
    for name, split in splits.items():
        scored_in_passages = passages and name != "train"
        lines = (_as_line(each, bool(split.named), scored_in_passages) for each in split.sentences)
        (folder / "splits" / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
    write_json(path, record)


def _as_line(sentence: Sentence, named: bool, with_passage: bool) -> str:
    columns: dict[str, Any] = dict(sentence.columns) if named else {}
    if FEATURES in columns:  # as the model writes them, so that a report can compare the two
        columns[FEATURES] = [bundle and in_ud_order(bundle) for bundle in columns[FEATURES]]
    if LEMMAS in columns:
        columns[LEMMAS] = [lemma and normalize(lemma) for lemma in columns[LEMMAS]]
    if with_passage and isinstance(sentence.words, WordsInPassage):
        columns[IN_PASSAGE] = sentence.words.passage, sentence.words.start
    return json.dumps({"tokens": sentence.words, "tags": sentence.tags, **columns}) + "\n"


def _checksums(record: dict[str, Any]) -> list[list[str]]:
    return [[file["sha256"] for file in files] for files in record["files"].values()]
