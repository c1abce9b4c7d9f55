"""Column files: a word a line, fields between tabs or spaces, a blank line between sentences."""

import logging
import re
from collections.abc import Iterator

from at_allennlp.errors import quoted
from at_allennlp.formats.column_layout import (
    BLANKS,
    ColumnLayout,
    is_document_marker,
    is_metadata,
    look_like_tags,
    split_on_spaces,
    unquote,
)
from at_allennlp.formats.sentence import MAX_SENTENCE_WORDS, UNKNOWN_TAG, Sentence, check_limits
from at_allennlp.formats.source import BOM, Source

logger = logging.getLogger(__name__)

_SPREADSHEET_QUOTING = re.compile(r'"[^"]*(""|,)(""|[^"])*"')
_UNUSUAL_STARTS = frozenset('"#-\t\r\n \f\v\xa0\u3000' + BOM)


def read_columns(source: Source, layout: ColumnLayout, tagged: bool) -> Iterator[Sentence]:
    """Every line of the file, in sentences; those that hold no word carry stray lines."""
    separator, width, word_index = layout.separator, layout.width, layout.word_index
    other_separator = " " if separator == "\t" else "\t"
    tag_index = layout.tag_index
    every_line_unusual = layout.in_quotes or layout.heading_line is not None
    warned = False
    words: list[str] = []
    tags: list[str | None] = []
    rows: list[int] = []
    lines: list[str] = []
    table: list[list[str]] = []
    first = 1  # The number of lines[0].

    def finish() -> Sentence:
        line = first + (rows[0] if rows else 0)
        check_limits(words, source.at(line))
        return Sentence(words, tags, line, lines, rows, separator, fields=table)

    for line in source.lines():
        fields = line.rstrip("\r\n").split(separator)
        if (
            len(fields) != width
            or line[0] in _UNUSUAL_STARTS
            or other_separator in line
            or "" in fields
            or every_line_unusual
        ):
            number = first + len(lines)
            fields = _fields(line, layout, source, number, bool(words), tagged)
            every_line_unusual = layout.in_quotes or number < (layout.heading_line or 0)
            if not fields:
                lines.append(line)
                yield finish()
                first = number + 1
                words, tags, rows, lines, table = [], [], [], [], []
                continue
            if not (warned or layout.in_quotes) and _SPREADSHEET_QUOTING.fullmatch(
                fields[word_index]
            ):
                warned = True
                logger.warning(
                    "%s: %s is read as it stands, quotes included. If a spreadsheet added them, "
                    "export the file without quoting.",
                    source.at(number),
                    quoted(fields[word_index]),
                )
        words.append(fields[word_index])
        tag = UNKNOWN_TAG if tag_index is None else fields[tag_index]
        tags.append(None if tag == UNKNOWN_TAG else tag)
        table.append(fields)
        rows.append(len(lines))
        lines.append(line)
        if len(words) > MAX_SENTENCE_WORDS:
            finish()  # It refuses.
    if lines:
        yield finish()


def _fields(
    line: str, layout: ColumnLayout, source: Source, number: int, in_sentence: bool, tagged: bool
) -> list[str]:
    """The fields of a line that is not plainly a row; none if it is no row."""
    content = line.lstrip(BOM).strip(BLANKS)
    # Alone on its line, a no-break space is a word only where words have no tag beside them.
    if not (content.strip("\f\v") if layout.width == 1 else content.strip()):
        return []
    if is_document_marker(content):
        return []
    if number == layout.heading_line:
        logger.warning("%s: %s is read as column headings.", source.at(number), quoted(content))
        return []
    if content[0] == "#" and _is_comment(content, layout):
        if in_sentence:
            raise source.error(
                number,
                f"{quoted(content)} is a comment inside a sentence, or a row of the wrong width. "
                "Put a blank line before a comment.",
            )
        return []

    row = line.rstrip("\r\n")
    fields = _split(row, layout)
    if len(fields) != layout.width:
        separators = "tabs" if layout.separator == "\t" else "spaces"
        raise source.error(
            number,
            f"{quoted(content)} has {len(fields)} field{'s' * (len(fields) > 1)}, but other rows "
            f"have {layout.width}, separated by {separators}. Give every row the same fields "
            "(_ for an unknown tag; tabs between them if a word holds a space). If this is no "
            "column file, name its format with --format.",
        )
    if layout.in_quotes:
        fields = [unquote(field) for field in fields]
    if not fields[layout.word_index]:
        raise source.error(number, f"the word in {quoted(row)} is empty. Add it or drop the row.")
    if layout.tag_index is not None:
        tag = fields[layout.tag_index].strip()
        if tagged and not tag:
            raise source.error(
                number,
                f"the tag, column {layout.tag_index + 1} of {quoted(row)}, is empty. Write _ for "
                "an unknown tag, or check --tag-column (`tag_column` in a config).",
            )
        fields[layout.tag_index] = tag or UNKNOWN_TAG
    return fields


def _is_comment(content: str, layout: ColumnLayout) -> bool:
    """`#` also starts words, so a comment is only what cannot be a row, even a faulty one."""
    if is_metadata(content):
        return True
    fields = split_on_spaces(content)
    if not content.startswith("# "):
        return False
    if layout.separator == "\t":
        typed_with_spaces = len(fields) == layout.width and fields[-1] in layout.last_fields
        return "\t" not in content and not typed_with_spaces
    ends_in_no_tag = fields[-1].islower() and look_like_tags(list(layout.last_fields))
    return len(fields) > layout.width or ends_in_no_tag


def _split(row: str, layout: ColumnLayout) -> list[str]:
    if layout.separator == " ":
        return split_on_spaces(row)
    if layout.width > 1 and "\t" not in row.rstrip(BLANKS):
        # A row typed with spaces, unless its last piece is rather the rest of a word.
        fields = split_on_spaces(row)
        if len(fields) == layout.width and fields[-1] in layout.last_fields:
            return fields
    fields = row.split("\t")
    while len(fields) > layout.width and not fields[-1].strip(" "):
        fields.pop()
    if len(fields) > layout.width:
        fields = [field for field in fields if field]
    return [field.strip(" ") or field for field in fields]
