"""Dictionaries and lists of names: an entry a line, with any labels after it."""

from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from at_allennlp.formats.source import BOM, Source, open_source
from at_allennlp.formats.tables.rows import (
    BLANKS,
    csv_separator,
    head_rows,
    read_csv_rows,
    split_on_spaces,
    without_needed_quotes,
)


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
