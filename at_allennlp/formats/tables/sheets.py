"""An .xlsx workbook as the CSV text that every other table's code reads and writes."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import IO, Any

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.source import Source, through_library
from at_allennlp.formats.tables.headings import index_of
from at_allennlp.formats.tables.rows import count_filled, csv_row, from_cell
from at_allennlp.formats.tables.sentences import open_table, open_with_columns
from at_allennlp.formats.tables.texts import holds_texts, open_texts

logger = logging.getLogger(__name__)

DOUBT = "doubt"  # the heading of a column that marks a row by being filled
_OWN_TITLE = "at-allennlp"
_MOST_ROWS = 1 << 20
_LINE_END = re.compile("[\r\n]")
_NUMBER_FORMAT = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")


def open_sheet(source: Source, options: ReadOptions) -> Reading:
    """The longest visible sheet, as others tend to be notes."""
    with through_library(source.name):
        from openpyxl import load_workbook

        book = load_workbook(source.seekable_bytes(), read_only=True, data_only=True)
        sheets = {each.title: _rows(each) for each in book if each.sheet_state == "visible"}
    filled = [title for title, rows in sheets.items() if any(rows)]
    title, *others = sorted(filled, key=lambda each: -sum(map(bool, sheets[each]))) or [""]
    if others:
        logger.warning("%s: only the sheet %r is read, and not %s.", source.name, title, others)
    rows = sheets.get(title, [])
    if title == _OWN_TITLE:  # It has headings, so a choice of columns is meant for other files.
        tags = options.tag_column if index_of(str(options.tag_column), rows[0]) else None
        options = replace(options, word_column=None, sentence_column=None, tag_column=tags)
        options = replace(options, columns=options.columns and options.column_names)
    width = max(map(len, rows), default=0)
    text = "".join(csv_row(row + [""] * (width - len(row))) if row else "\n" for row in rows)
    table = Source(io.BytesIO(text.encode()), source.name, separator=",")
    if options.format == "texts" or (title != _OWN_TITLE and holds_texts(table, options)):
        return open_texts(table, options)
    return replace(open_with_columns(open_table, table, options), format="xlsx")


def as_table(words: Sequence[str], columns: Mapping[str, Sequence[str]], number: int) -> str:
    """A sentence's rows of CSV, and before the first sentence their headings."""
    if broken := next(filter(_LINE_END.search, words), None):
        raise InputError(f"{quoted(broken)} holds a line's end. Use --output-format jsonl.")
    rows = [(str(number), *fields) for fields in zip(words, *columns.values(), strict=True)]
    headings = [("sentence_id", "word", *columns)] if number == 1 else []
    return "".join(map(csv_row, headings + rows))


def write_sheet(texts: Iterable[str], output: IO[bytes], is_new: bool) -> None:
    """Every cell is text. A table that `is_new` has our headings, and not an input's."""
    with through_library("The output"):
        from openpyxl import Workbook
        from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
        from openpyxl.styles import PatternFill

    book, mark = Workbook(write_only=True), PatternFill("solid", fgColor="FFE08A")
    sheet = book.create_sheet(_OWN_TITLE if is_new else None)
    sheet.freeze_panes = "A2"
    for letter in "ABCDEFGH":
        column = sheet.column_dimensions[letter]
        column.width, column.number_format = 18, "@"
    has_doubts = False
    with closing(sheet):
        for number, row in enumerate(
            csv.reader(line for text in texts for line in io.StringIO(text))
        ):
            if number == _MOST_ROWS or ILLEGAL_CHARACTERS_RE.search("".join(row)):
                raise InputError(
                    f"row {number + 1}, {quoted(','.join(row))}, does not fit a sheet, which holds "
                    f"{_MOST_ROWS:,} rows and no control characters. Write a .csv file."
                )
            cells = [WriteOnlyCell(sheet, from_cell(field)) for field in row]
            for cell in cells:
                cell.data_type, cell.number_format = "s", "@"
                if has_doubts and row[-1]:
                    cell.fill = mark
            has_doubts = has_doubts or (is_new and number == 0 and row[-1:] == [DOUBT])
            sheet.append(cells)
    book.save(output)


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows = (list(map(_shown, row)) for row in sheet.iter_rows())
    return [row[: count_filled(row)] for row in rows]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, (int, float)):
        return "" if value is None else str(value)
    if not (match := _NUMBER_FORMAT.fullmatch(cell.number_format)):
        return f"{value:.15g}"
    groups, zeros, decimals, percent = match.groups("")
    return format(value, f"0{len(zeros)}{groups[1:2]}.{len(decimals)}{percent or 'f'}")
