"""Reading the dictionaries and lists of names in `word_list_path`, to store them with the model."""

import logging
import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from at_allennlp.decoding.word_list import Entries, ListMatcher
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.source import BOM, Source, open_source
from at_allennlp.formats.tables.rows import (
    BLANKS,
    csv_separator,
    head_rows,
    read_csv_rows,
    split_on_spaces,
    without_needed_quotes,
)
from at_allennlp.formats.tagged_text import Column, TaggedText
from at_allennlp.modules.run_files import WORD_LISTS, stored_json
from at_allennlp.sentence import ARCS, FEATURES, LEMMAS

logger = logging.getLogger(__name__)

# Until the corpus says otherwise, a list counts as right nine times in ten, over this many entries.
_PRIOR_AGREEMENT, _PRIOR_ENTRIES = 0.9, 10
_POOR_AGREEMENT = 0.7
# A network is too sure of words that it has not seen, so plain odds would seldom overrule it.
_BOLDNESS = 2
_LABELS_SHOWN = 20


class ListEntry(NamedTuple):
    """A word or a name. One with no labels is a name of any kind."""

    text: str
    labels: list[str]
    line: int


def read_word_list(path: Path, encoding: str, known: Container[str]) -> Iterator[ListEntry]:
    """On a line with no tab, the last words are labels if they are among those `known`."""
    with open_source(path, encoding) as source:
        for line, fields in enumerate(_rows(source, path.suffix.lower() == ".csv"), 1):
            if not fields or not fields[0].strip():
                continue
            words = split_on_spaces(fields[0])
            labels = [label for field in fields[1:] for label in _labels_in(field, known)]
            while len(fields) == 1 and len(words) > 1 and words[-1] in known:
                labels.insert(0, words.pop())
            yield ListEntry(" ".join(words), labels, line)


def _rows(source: Source, is_csv: bool) -> Iterator[list[str] | None]:
    if is_csv:
        separator = csv_separator(head_rows(source)) or ","
        return (fields for _, fields in read_csv_rows(source, separator))
    lines = (line.lstrip(BOM).rstrip(BLANKS) for line in source.lines())
    return (list(map(without_needed_quotes, line.split("\t"))) for line in lines)


def _labels_in(field: str, known: Container[str]) -> list[str]:
    """Spaces, commas or bars stand between labels, unless they are part of one."""
    labels = [field.strip()]
    for separator in " ,|":
        labels = [
            part for each in labels for part in ([each] if each in known else each.split(separator))
        ]
    return list(filter(None, labels))


def store_word_lists(paths: Sequence[Path], encoding: str, train: TaggedText, folder: Path) -> None:
    if not paths:
        return
    columns = [each for each in train.columns if each.name not in (FEATURES, LEMMAS, ARCS)]
    labels = {column.name: _labels_of(column, train) for column in columns}
    known = set().union(*labels.values())
    # Entities come after chunks.
    of_names = next((column.name for column in reversed(columns) if column.scheme), None)
    entries: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        listed, unused = list(read_word_list(path, encoding, known)), []
        for entry in listed:
            by_column = {name: own.intersection(entry.labels) for name, own in labels.items()}
            if of_names and not entry.labels:
                by_column = {of_names: labels[of_names]}
            for name, fitting in by_column.items():
                if fitting:
                    entries[name][entry.text] += sorted(fitting)
            if not any(by_column.values()) or not known.issuperset(entry.labels):
                unused.append(entry)
        _report_unused(path, listed, unused, known)

    def lists() -> dict[str, Any]:
        return {
            column.name: {"entries": own, "weight": _weight(own, column, train)}
            for column in columns
            if (own := dict(sorted(entries[column.name].items())))
        }

    stored_json(str(folder), WORD_LISTS, lists)


def _labels_of(column: Column, train: TaggedText) -> set[str]:
    tags = train.values(column.name)
    return tags if column.scheme is None else {tag[2:] for tag in tags if tag != "O"}


def _report_unused(
    path: Path, listed: list[ListEntry], unused: list[ListEntry], known: set[str]
) -> None:
    if not listed:
        raise InputError(f"{path}: there is no entry in this word list. Check the path.")
    if not unused:
        return
    first = unused[0]
    foreign = [label for label in first.labels if label not in known]
    problem = (
        f"{path}, line {first.line}: {quoted(first.text)} has "
        + (f"the label {quoted(foreign[0])}, which the corpus lacks" if foreign else "no label")
        + f". That is so of {len(unused):,} of the {len(listed):,} entries."
    )
    if 2 * len(unused) > len(listed):
        raise InputError(
            f"{problem} Write each entry, a tab, and any of the corpus's labels: "
            f"{' '.join(sorted(known)[:_LABELS_SHOWN])}"
        )
    logger.warning("%s Only the corpus's labels are used.", problem)


def _weight(entries: Entries, column: Column, train: TaggedText) -> float:
    """From the log odds that an entry is right, going by those that occur in the corpus."""
    matcher = ListMatcher(entries, spans=column.scheme is not None)
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for sentence in train.sentences:
        tags = sentence.columns[column.name]
        gold = [tag and tag[2:] for tag in tags] if column.scheme else tags
        for start, end, key in matcher.matches(sentence.words):
            if None not in tags[start:end]:
                verdicts[key].append(matcher.labels_of(key).issuperset(gold[start:end]))
    # Each entry counts once, since the words that training lacks are rare ones.
    right = sum(sum(own) / len(own) for own in verdicts.values())
    agreement = (right + _PRIOR_AGREEMENT * _PRIOR_ENTRIES) / (len(verdicts) + _PRIOR_ENTRIES)
    if agreement < _POOR_AGREEMENT:
        logger.warning(
            "Of the %d listed entries that occur in the corpus, only %.0f%% have the corpus's "
            "label, so the list will count for little.",
            len(verdicts),
            100 * right / len(verdicts),
        )
    return _BOLDNESS * max(math.log(agreement / (1 - agreement)), 0)
