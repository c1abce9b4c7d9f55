"""A corpus in memory: its columns, their schemes, and the checks that keep its scores true."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from sys import intern
from typing import Optional

from at_allennlp.errors import InputError
from at_allennlp.formats.labels.features import NO_FEATURES
from at_allennlp.formats.labels.file_labels import FileLabels
from at_allennlp.formats.labels.prefixes import STANDARD, Spelling
from at_allennlp.formats.passages import in_passages
from at_allennlp.sentence import FEATURES, LEMMAS, TAGS, UNKNOWN_TAG, Sentence

logger = logging.getLogger(__name__)


@dataclass
class Column:
    """One thing that a model predicts for each word."""

    name: str = TAGS
    scheme: Optional[str] = None  # if its tags mark spans
    head: Optional[str] = None  # the registered type that learnt it
    spelling: Spelling = STANDARD  # of the training file's span labels


@dataclass(frozen=True)
class TaggedText:
    """Sentences already read. `scheme` is the first column's, and `named` has each named one's."""

    sentences: list[Sentence]
    scheme: Optional[str]
    named: dict[str, Optional[str]] = field(default_factory=dict)
    spellings: dict[str, Spelling] = field(default_factory=dict)  # the file's, by column

    @property
    def columns(self) -> list[Column]:
        return [
            Column(name, scheme, spelling=self.spellings.get(name, STANDARD))
            for name, scheme in (self.named or {TAGS: self.scheme}).items()
        ]

    def count_words(self) -> int:
        return sum(len(sentence.words) for sentence in self.sentences)

    def values(self, column: str) -> set[str]:
        """The distinct values that are known."""
        return {tag for each in self.sentences for tag in each.columns[column] if tag is not None}

    def with_only(self, names: Sequence[str]) -> "TaggedText":
        sentences = [
            replace(each, tags=each.columns[names[0]], columns={n: each.columns[n] for n in names})
            for each in self.sentences
        ]
        named = {name: self.named[name] for name in names}
        return TaggedText(sentences, named[names[0]], named, self.spellings)


def keep_file(
    path: Path, read: Iterable[Sentence], schemes: Mapping[str, Optional[str]]
) -> tuple[list[Sentence], dict[str, FileLabels]]:
    """One file's words and columns, with span labels in the standard spelling.

    `schemes` has each column's, where it is known.
    """
    sentences = []
    labels = {name: FileLabels(str(path)) for name in schemes if name not in (FEATURES, LEMMAS)}
    for sentence in read:
        columns = sentence.columns or {TAGS: sentence.tags}
        # The source lines are dropped, as they take several times the memory of the rest.
        columns = {name: [tag and intern(tag) for tag in tags] for name, tags in columns.items()}
        for name in labels.keys() & columns.keys():
            labels[name].add(columns[name], sentence.line_of)
        words = list(map(intern, sentence.words))
        first = next(iter(columns.values()))
        sentences.append(Sentence(words, first, sentence.line, columns=columns))
        sentences[-1].starts_document = sentence.starts_document
    for name, column in labels.items():
        column.settle(schemes[name])
    _check_words(path, sentences)
    _read_underscores(sentences)
    return list(in_passages(sentences)), labels


def _check_words(path: Path, sentences: list[Sentence]) -> None:
    blank = [each for each in sentences if set(each.words) == {UNKNOWN_TAG}]
    if not blank:
        return
    problem = (
        f"{path}, line {blank[0].line}: in {len(blank)} of the {len(sentences)} sentences every "
        "word is `_`. Some treebanks withhold their text for its licence; their README says how "
        "to put it back."
    )
    if 2 * len(blank) > len(sentences):
        raise InputError(problem)
    logger.warning("%s", problem)


def _read_underscores(sentences: list[Sentence]) -> None:
    """`_` is unknown, except as no features and as the lemma of the word `_`.

    Both exceptions need a file that has the column, and a word that is otherwise annotated.
    """
    for name in (FEATURES, LEMMAS):
        if not any(any(sentence.columns.get(name, ())) for sentence in sentences):
            continue
        others = [
            other
            for other in sentences[0].columns
            if other != name and any(any(sentence.columns[other]) for sentence in sentences)
        ]
        for sentence in sentences:
            values = sentence.columns[name]
            for position, value in enumerate(values):
                if value is None and (name == FEATURES or sentence.words[position] == UNKNOWN_TAG):
                    if not others or any(sentence.columns[other][position] for other in others):
                        values[position] = NO_FEATURES
