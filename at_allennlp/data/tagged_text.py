"""A corpus in memory: its columns, their schemes, and the checks that keep its scores true."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from sys import intern
from typing import Optional

from at_allennlp.core.features import NO_FEATURES
from at_allennlp.core.record import Column
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.schemes import count_ill_formed, find_misfit, recognize_scheme
from at_allennlp.formats.sentence import FEATURES, LEMMAS, TAGS, UNKNOWN_TAG, Sentence

logger = logging.getLogger(__name__)

PLAIN = "plain"


@dataclass(frozen=True)
class TaggedText:
    """Sentences already read. `scheme` is the first column's, and `named` has each named one's."""

    sentences: list[Sentence]
    scheme: Optional[str]
    named: dict[str, Optional[str]] = field(default_factory=dict)

    @property
    def columns(self) -> list[Column]:
        return [Column(*pair) for pair in self.named.items()] or [Column(TAGS, self.scheme)]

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
        return TaggedText(sentences, self.named[names[0]], {n: self.named[n] for n in names})


def keep_file(path: Path, read: Iterable[Sentence], spans: Mapping[str, str]) -> list[Sentence]:
    """One file's words and columns. `spans` has the schemes that columns are known to follow."""
    sentences = []
    for sentence in read:
        columns = sentence.columns or {TAGS: sentence.tags}
        for name, tags in columns.items():
            if name in spans and (position := find_misfit(tags)) is not None:
                raise InputError(
                    f"{path}, line {sentence.line_of(position)}: the label "
                    f"{quoted(tags[position] or '')} does not fit the span scheme {spans[name]}, "
                    "where each label is O, or a prefix and a kind such as B-PER. Correct the "
                    "label or the tag column. To train on labels that are no spans, remove "
                    "dataset_reader.scheme."
                )
        # The source lines are dropped, as they take several times the memory of the rest.
        columns = {name: [tag and intern(tag) for tag in tags] for name, tags in columns.items()}
        words = list(map(intern, sentence.words))
        first = next(iter(columns.values()))
        sentences.append(Sentence(words, first, sentence.line, columns=columns))
    _check_words(path, sentences)
    _read_underscores(sentences)
    return sentences


def find_scheme(
    name: str, sentences: list[Sentence], column: str, given: Optional[str]
) -> Optional[str]:
    """The column's span scheme, with a warning if spans break it. `name` is the files'."""
    if given == PLAIN or column in (FEATURES, LEMMAS):
        return None
    scheme = given or recognize_scheme(sentence.columns[column] for sentence in sentences)
    if scheme is None:
        return None
    counts = [(each.line, count_ill_formed(each.columns[column], scheme)) for each in sentences]
    faults = [(line, count) for line, count in counts if count]
    if faults:
        logger.warning(
            "%s: %d spans are not well-formed %s, the first in the sentence at line %d. "
            "They are read as conlleval reads them.",
            name,
            sum(count for _, count in faults),
            scheme,
            faults[0][0],
        )
    return scheme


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
