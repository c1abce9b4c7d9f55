"""A corpus in memory: its columns, their schemes, and the checks that keep its scores true."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from sys import intern
from typing import Optional

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.labels.features import NO_FEATURES
from at_allennlp.formats.labels.file_labels import NO_PREFIX, PLAIN, FileLabels, warn_of_ill_formed
from at_allennlp.formats.labels.prefixes import STANDARD, Spelling
from at_allennlp.formats.labels.schemes import SCHEMES, recognize_scheme
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.passages import in_passages
from at_allennlp.formats.reading import read_file
from at_allennlp.sentence import ARCS, FEATURES, LEMMAS, TAGS, UNKNOWN_TAG, Sentence

logger = logging.getLogger(__name__)

_ARC = re.compile(r"([0-9]{1,9}):.+")


@dataclass
class Column:
    """One thing that a model predicts for each word."""

    name: str = TAGS
    scheme: Optional[str] = None  # if its tags mark spans
    head: Optional[str] = None  # the registered type that learnt it
    spelling: Spelling = STANDARD  # of the training file's span labels
    from_xpos: bool = False  # as in `Sentence`


@dataclass(frozen=True)
class TaggedText:
    """Sentences already read. `scheme` is the first column's, and `named` has each named one's."""

    sentences: list[Sentence]
    scheme: Optional[str]
    named: dict[str, Optional[str]] = field(default_factory=dict)
    spellings: dict[str, Spelling] = field(default_factory=dict)  # the file's, by column

    @property
    def columns(self) -> list[Column]:
        from_xpos = any(sentence.from_xpos for sentence in self.sentences)
        return [
            Column(name, scheme, None, self.spellings.get(name, STANDARD), from_xpos)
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


def read_tagged(
    paths: Sequence[Path],
    options: ReadOptions,
    trained: Optional[Sequence[Column]] = None,
    own_reader: Optional[Callable[[Path], Iterable[Sentence]]] = None,
) -> TaggedText:
    """`trained` are the columns of a model that is to be scored on this text."""
    sentences_of = own_reader or partial(read_file, options=options)
    given = _given_schemes(options)
    given |= {column.name: PLAIN for column in trained or () if column.scheme is None}
    required = {column.name: _scheme_setting(column) for column in trained or ()}
    required = {name: scheme or required.get(name) for name, scheme in given.items()}
    files = [_read_one(path, sentences_of(path), required) for path in paths]
    sentences = [sentence for own, _ in files for sentence in own]
    name = str(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")
    if not sentences:
        raise InputError(f"{name}: there is no sentence in it. Check the path.")
    schemes, spellings = dict.fromkeys(given), {}
    for key in files[0][1]:
        labels = [by_column[key] for _, by_column in files]
        schemes[key] = _common_scheme(name, sentences, key, labels, given[key])
        spellings[key] = max(labels, key=lambda each: each.counts.total()).spelling
    if not options.columns:
        return TaggedText(sentences, schemes[TAGS], spellings=spellings)
    text = TaggedText(sentences, next(iter(schemes.values())), schemes, spellings)
    return text.with_only([column.name for column in trained]) if trained else text


def _given_schemes(options: ReadOptions) -> dict[str, Optional[str]]:
    if isinstance(options.scheme, dict):
        return {name: options.scheme.get(name) for name in options.column_names}
    return dict.fromkeys(options.column_names, options.scheme)


def _scheme_setting(column: Column) -> Optional[str]:
    """What a trained model asks of the files that it is scored on."""
    return column.scheme if column.spelling.prefixes else NO_PREFIX


def _common_scheme(
    name: str,
    sentences: list[Sentence],
    column: str,
    files: list[FileLabels],
    given: Optional[str],
) -> Optional[str]:
    """One column's scheme over all the files, with a warning if spans break it."""
    with_spans = [labels for labels in files if labels.scheme]
    if not with_spans:
        return None
    for labels in files:
        if not labels.scheme:  # Alone, a file of nothing but O shows no scheme.
            labels.settle(with_spans[0].scheme)
    tags = [(sentence.line, sentence.columns[column]) for sentence in sentences]
    found = given if given in SCHEMES else recognize_scheme(each for _, each in tags)
    scheme = found or str(with_spans[0].scheme)
    warn_of_ill_formed(name, tags, scheme)
    return scheme


def _read_one(
    path: Path, read: Iterable[Sentence], schemes: Mapping[str, Optional[str]]
) -> tuple[list[Sentence], dict[str, FileLabels]]:
    """One file's words and columns, with span labels in the standard spelling.

    `schemes` has each column's, where it is known.
    """
    sentences = []
    labelled = [name for name in schemes if name not in (FEATURES, LEMMAS, ARCS)]
    labels = {name: FileLabels(str(path)) for name in labelled}
    for sentence in read:
        columns = sentence.columns or {TAGS: sentence.tags}
        # The source lines are dropped, as they take several times the memory of the rest.
        columns = {name: [tag and intern(tag) for tag in tags] for name, tags in columns.items()}
        for name in labels.keys() & columns.keys():
            labels[name].add(columns[name], sentence.line_of)
        if ARCS in columns:
            columns[ARCS] = _checked_arcs(columns[ARCS], sentence, path)
        words = list(map(intern, sentence.words))
        first = next(iter(columns.values()))
        sentences.append(Sentence(words, first, sentence.line, columns=columns))
        sentences[-1].starts_document = sentence.starts_document
        sentences[-1].from_xpos = sentence.from_xpos
    for name, column in labels.items():
        column.settle(schemes[name])
    _check_words(path, sentences)
    _read_underscores(sentences)
    return list(in_passages(sentences)), labels


def _checked_arcs(arcs: list[str | None], sentence: Sentence, path: Path) -> list[str | None]:
    """Some tools fill in 0 for every head, which then says nothing."""
    for place, arc in enumerate(arcs):
        match = _ARC.fullmatch(arc or "")
        if arc and not (match and place + 1 != int(match[1]) <= len(arcs)):
            raise InputError(
                f"{path}, line {sentence.line_of(place)}: word {place + 1} of {len(arcs)} has the "
                f"head and relation {quoted(arc)}. A head is another word's number or 0, as in "
                "2:nsubj. Mend it, or write _ for unknown."
            )
    is_filler = len(arcs) > 1 and all(arc and arc.startswith("0:") for arc in arcs)
    return [None] * len(arcs) if is_filler else arcs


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
            if other not in (name, ARCS) and any(any(each.columns[other]) for each in sentences)
        ]
        for sentence in sentences:
            values = sentence.columns[name]
            for position, value in enumerate(values):
                if value is None and (name == FEATURES or sentence.words[position] == UNKNOWN_TAG):
                    if not others or any(sentence.columns[other][position] for other in others):
                        values[position] = NO_FEATURES
