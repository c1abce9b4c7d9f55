"""Choosing a run's training, validation and test sentences."""

import json
import logging
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, Optional

from allennlp.common import FromParams
from allennlp.common.checks import ConfigurationError

from at_allennlp.data.corpora import CorpusFiles, existing_paths
from at_allennlp.data.corpora.ud import CURRENT_RELEASE
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.labels.features import in_ud_order
from at_allennlp.formats.labels.schemes import OUTSIDE
from at_allennlp.formats.passages import WordsInPassage, likeness
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.sentence import FEATURES, LEMMAS, Sentence
from at_allennlp.words.spelling import normalize

logger = logging.getLogger(__name__)

# The default of a path setting: null is taken, as it means "no such file".
FROM_CORPUS: Any = object()
IN_PASSAGE = "in passage"  # a key in splits/ that no column can have
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 500  # sentences
_MANY_DOCUMENTS = 20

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


def groups_of(sentences: Sequence[Sentence]) -> list[list[int]]:
    """The places of sentences that must not be parted: copies, and each of many documents.

    A sentence that several documents have goes with the first.
    """
    starts = _document_starts(sentences)
    sizes = Counter(start for start in starts if start is not None)
    # A longer document would be all of the dev set.
    longest = min(_HELD_OUT_SHARE * len(sentences), _MOST_HELD_OUT)
    whole = {start for start, size in sizes.items() if size <= longest}
    has_many = len(sizes) >= _MANY_DOCUMENTS
    group_of_text: dict[str, int] = {}
    groups: dict[int, list[int]] = defaultdict(list)
    for place, (sentence, start) in enumerate(zip(sentences, starts)):
        own = start if has_many and start is not None and start in whole else place
        groups[group_of_text.setdefault(likeness(sentence), own)].append(place)
    return list(groups.values())


def _document_starts(sentences: Sequence[Sentence]) -> list[Optional[int]]:
    """For each sentence, the place where its marked document begins."""
    starts: list[Optional[int]] = []
    start, line = None, 0
    for place, sentence in enumerate(sentences):
        if sentence.starts_document:
            start = place
        elif sentence.line < line:  # Another file has begun.
            start = None
        starts.append(start)
        line = sentence.line
    return starts


def _divide(
    text: TaggedText, groups: list[list[int]], start: int, stop: int
) -> tuple[TaggedText, TaggedText]:
    """The groups that begin from sentence `start` to `stop`, and the rest, in the file's order."""
    offsets = accumulate(map(len, groups), initial=0)
    chosen = {i for group, offset in zip(groups, offsets) if start <= offset < stop for i in group}
    inside, outside = (
        [sentence for i, sentence in enumerate(text.sentences) if (i in chosen) == wanted]
        for wanted in (True, False)
    )
    return replace(text, sentences=inside), replace(text, sentences=outside)


def _take_fold(text: TaggedText, fold: Fold, seed: int) -> tuple[TaggedText, TaggedText]:
    groups, size = groups_of(text.sentences), len(text.sentences)
    random.Random(f"{seed} fold").shuffle(groups)
    start, stop = (size * index // fold.count for index in (fold.index, fold.index + 1))
    return _divide(text, groups, start, stop)


def _hold_out(
    text: TaggedText, seed: int, is_known: Callable[[Sentence], bool]
) -> tuple[TaggedText, TaggedText]:
    count = min(max(1, round(_HELD_OUT_SHARE * len(text.sentences))), _MOST_HELD_OUT)
    groups = groups_of(text.sentences)
    random.Random(f"{seed} validation").shuffle(groups)
    groups.sort(key=lambda group: all(is_known(text.sentences[i]) for i in group))
    groups.sort(key=lambda group: max(len(group), count))  # Those too large for it go last.
    return _divide(text, groups, 0, count)


def _take_share(text: TaggedText, share: float, seed: int) -> TaggedText:
    singles = [[place] for place in range(len(text.sentences))]
    random.Random(f"{seed} share").shuffle(singles)
    return _divide(text, singles, 0, max(1, round(share * len(singles))))[0]


def _has_tag(sentence: Sentence) -> bool:
    return any(map(any, sentence.columns.values()))


def _without_empty_columns(text: TaggedText) -> TaggedText:
    filled = [name for name in text.named if text.values(name)]
    return text.with_only(filled) if 0 < len(filled) < len(text.named) else text


def read_splits(
    files: CorpusFiles,
    reader: TaggedTextReader,
    validation_reader: TaggedTextReader,
    fold: Optional[Fold],
    train_share: float,
    seed: int,
    is_known: Callable[[Sentence], bool],
) -> Splits:
    """A sentence that `is_known` to an earlier model or a teacher is held out last."""
    whole = _without_empty_columns(reader.read_text(files.train))
    # Sentences without a tag cannot be scored, so none is held out.
    untagged = [sentence for sentence in whole.sentences if not _has_tag(sentence)]
    train = replace(whole, sentences=list(filter(_has_tag, whole.sentences)))
    if not train.sentences:
        raise InputError(
            f"{files.train[0]}: no word has a tag (`_` means unknown). Check the reader's "
            "tag_column. Text without tags goes in unlabeled_data_path."
        )
    _check_outside_is_known(train, files.train[0])
    _warn_of_release(files)
    splits = {}
    if fold is not None:
        splits["test"], train = _take_fold(train, fold, seed)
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
        splits["validation"], train = _hold_out(train, seed, is_known)
    train = _take_share(train, train_share, seed)
    if not all(split.sentences for split in (train, *splits.values())):
        raise InputError(
            f"{files.train[0]} has too few distinct tagged sentences to hold any out. "
            "Add more, or give a validation_data_path."
        )
    _warn_of_overlap(train, splits)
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


def _check_outside_is_known(train: TaggedText, path: Path) -> None:
    """A model that is shown no word outside the spans puts every word in one."""
    for column in train.columns:
        if not column.scheme or OUTSIDE in train.values(column.name):
            continue
        tagged = [each for each in train.sentences if any(each.columns[column.name])]
        tags = [tag for each in tagged for tag in each.columns[column.name]]
        if 2 * tags.count(None) > len(tags):  # Where a few are, they may be chunks.
            first = next(each for each in tagged if None in each.columns[column.name])
            raise InputError(
                f"{path}, line {first.line}: most words' tags are unknown and none is O, so a "
                "model would put every word in a span. If _ means outside here, replace it by O. "
                "Otherwise add some sentences that are labelled throughout."
            )


def _warn_of_overlap(train: TaggedText, others: Splits) -> None:
    known = set(map(likeness, train.sentences))
    for name, text in others.items():
        if shared := [each for each in text.sentences if likeness(each) in known]:
            logger.warning(
                "%d of the %d %s sentences are also in training, the first at line %d. They make "
                "that score look better than it is.",
                len(shared),
                len(text.sentences),
                name,
                shared[0].line,
            )


def _warn_of_release(files: CorpusFiles) -> None:
    if (files.release or "").startswith("1."):
        logger.warning(
            "This is UD %s. The model will write version 1's tags, such as CONJ for CCONJ and VERB "
            "for the copula, and so lose accuracy on UD 2 text. For a current release, add "
            """-o '{"corpus.release": "%s"}', with UD_DIR unset.""",
            files.release,
            CURRENT_RELEASE,
        )
    if files.release is not None and not files.test:
        logger.warning(
            "This treebank has no test file in UD %s (release 2.0 withheld them all), so there "
            "will be no test score. Set test_data_path, or choose another corpus.release.",
            files.release,
        )


def as_json_lines(text: TaggedText, with_passages: bool) -> str:
    return "".join(_as_line(each, bool(text.named), with_passages) for each in text.sentences)


def _as_line(sentence: Sentence, named: bool, with_passage: bool) -> str:
    columns: dict[str, Any] = dict(sentence.columns) if named else {}
    if FEATURES in columns:  # as the model writes them, so that a report can compare the two
        columns[FEATURES] = [bundle and in_ud_order(bundle) for bundle in columns[FEATURES]]
    if LEMMAS in columns:
        columns[LEMMAS] = [lemma and normalize(lemma) for lemma in columns[LEMMAS]]
    if with_passage and isinstance(sentence.words, WordsInPassage):
        columns[IN_PASSAGE] = sentence.words.passage, sentence.words.start
    return json.dumps({"tokens": sentence.words, "tags": sentence.tags, **columns}) + "\n"
