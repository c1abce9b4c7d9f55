"""A table with a text in each row, as the objects that a JSON file would hold."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import regex

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.json.jsonl import open_json
from at_allennlp.formats.json.records import Record
from at_allennlp.formats.options import Reading, ReadOptions, TagUse
from at_allennlp.formats.source import MAX_LINE_CHARACTERS, Source
from at_allennlp.formats.tables.headings import (
    column_index,
    index_of,
    is_number,
    listed,
    word_headings,
)
from at_allennlp.formats.tables.rows import from_cell

# A word, or in a script without spaces about the length of a long one.
_WORD = regex.compile(r"[\p{Line_Break=ID}\p{Line_Break=SA}]{1,6}|[^ \t\r\n]+")
_OWN_QUOTES = regex.compile(r'(?m)(^|\t)"([^"]|"")*+"[^\t\r\n]')  # They close within a field.


def holds_texts(source: Source, options: ReadOptions) -> bool:
    """Whether a table's rows are texts, and neither words nor sentences with a tag a word."""
    if options.needs_tags or options.sentence_column or source.first_line.startswith("# "):
        return False
    headings, *rows = _first_rows(source)
    if len(headings) < 2 and not (source.extension in (".csv", ".xlsx") and rows):
        return False
    lengths = [[len(cell.split()) for cell in column] for column in _columns(rows)]
    found = _text_columns(headings, rows, options)
    if len(headings) < 2 and not word_headings(headings):  # Spaces may separate its columns.
        return bool(found) and len(set(lengths[0]) - {0}) > 2
    return bool(found) and not any(_are_alike(lengths, index) for index in found)


def open_texts(source: Source, options: ReadOptions) -> Reading:
    if options.needs_tags:
        raise InputError(f"{source.name}: the format texts has no tags. Name another format.")
    headings, *rows = _first_rows(source)
    try:
        key = headings[_text_column(headings, rows, options)]
    except InputError as error:
        raise source.error(1, str(error)) from None
    options = replace(options, word_column=key, tag_use=min(options.tag_use, TagUse.IGNORED))
    return open_json(source, replace(options, columns=None), "texts", _records)


def _text_column(headings: list[str], rows: list[list[str]], options: ReadOptions) -> int:
    chosen = column_index(options.word_column, headings, "word_column")
    found = _text_columns(headings, rows, options) or word_headings(headings)
    if chosen is None and len(found) == 1:
        chosen = found[0]
    is_named = index_of(str(options.word_column), headings) is not None
    if not is_named and any(is_number(name) or _is_prose([name], 4) for name in headings):
        raise InputError(
            "the rows seem to be texts, but the first has no headings. Add a row that names the "
            f"columns; if it is one, give the texts' heading to {setting('word_column')}. For a "
            "word in each row, use --format columns."
        )
    if chosen is None or chosen >= len(headings):
        names = [headings[index] for index in found if index < len(headings)] or headings
        raise InputError(
            f"any of the columns {listed(names)} could hold the texts. Say which with "
            f"{setting('word_column')}. For a word in each row, use --format columns."
        )
    if len(set(headings)) < len(headings) or not headings[chosen]:
        raise InputError("a column has no heading of its own. Give each a name in the first row.")
    return chosen


def _text_columns(headings: list[str], rows: list[list[str]], options: ReadOptions) -> list[int]:
    """Of those that a flag or a heading names, or else of all, the ones that hold prose."""
    chosen = str(options.word_column or "")
    index = int(chosen) - 1 if chosen.isdecimal() else index_of(chosen, headings)
    named = [index] if chosen else word_headings(headings)
    columns = enumerate(_columns(rows))
    if named:
        return [n for n, cells in columns if n in named and _is_prose(list(filter(None, cells)), 2)]
    return [n for n, cells in columns if _is_prose(cells, 3) and 2 * len(set(cells)) > len(cells)]


def _columns(rows: list[list[str]]) -> Iterator[Sequence[str]]:
    return zip_longest(*rows, fillvalue="")


def _is_prose(cells: Sequence[str], least_words: int) -> bool:
    return 2 * sum(len(_WORD.findall(cell[:200])) >= least_words for cell in cells) > len(cells)


def _are_alike(lengths: list[list[int]], index: int) -> bool:
    """Whether another column mostly has as many items, as tags would."""
    own, others = lengths[index], lengths[:index] + lengths[index + 1 :]
    return any(sum(1 < a == b for a, b in zip(own, each)) > 0.7 * len(own) for each in others)


def _dialect(source: Source) -> type[csv.Dialect]:
    """By the row of headings. Between tabs, quotes are often just characters of the text."""
    separators = ",\t;|" if source.extension == ".csv" else "\t"

    class Dialect(csv.excel):
        delimiter = source.separator or max(separators, key=source.first_line.count)
        skipinitialspace = f"{delimiter} " in source.first_line
        if delimiter == "\t" and _OWN_QUOTES.search(source.opening):
            quoting = csv.QUOTE_NONE

    return Dialect


def _first_rows(source: Source) -> list[list[str]]:
    lines = io.StringIO(source.opening[: csv.field_size_limit()], newline="")
    headings, *rows = [row for row in csv.reader(lines, _dialect(source)) if any(row)] or [[""]]
    return [[name.strip() for name in headings], *rows[:200]]


def _records(source: Source, options: ReadOptions) -> Iterator[Record]:
    headings = _first_rows(source)[0]
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(source.lines(), _dialect(source), strict=True)
    line = 1  # where the row starts
    try:
        for cells in reader:
            if any(cells) and [cell.strip() for cell in cells] != headings:
                record = dict(zip(headings, map(from_cell, cells) if source.separator else cells))
                if options.word_column not in record or any(cells[len(headings) :]):
                    raise csv.Error(f"it has {len(cells)} fields for {len(headings)} headings")
                yield line, source.at(line), record
            line = reader.line_num + 1
    except csv.Error as error:
        raise source.error(
            line,
            f"this row cannot be read ({error}). Put a text that holds "
            f"{quoted(reader.dialect.delimiter)}, a quote or a line's end in double quotes, and "
            "double the quotes within it.",
        ) from None
