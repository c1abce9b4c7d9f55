"""An .xlsx workbook as the CSV text that every other table's code reads and writes."""

import io
import logging
import re
from dataclasses import replace
from typing import Any

from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.source import Source, through_library
from at_allennlp.formats.tables.headings import index_of
from at_allennlp.formats.tables.rows import count_filled, csv_row
from at_allennlp.formats.tables.sentences import open_table, open_with_columns

logger = logging.getLogger(__name__)

_OWN_TITLE = "at-allennlp"
_NUMBER_FORMAT = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")


def open_sheet(source: Source, options: ReadOptions) -> Reading:
    """The first visible sheet that is not empty."""
    with through_library(source.name):
        from openpyxl import load_workbook

        book = load_workbook(source.seekable_bytes(), read_only=True, data_only=True)
        sheets = {each.title: _rows(each) for each in book if each.sheet_state == "visible"}
    title, *others = [title for title, rows in sheets.items() if any(rows)] or [""]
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
    return replace(open_with_columns(open_table, table, options), format="xlsx")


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
