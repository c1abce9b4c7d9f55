"""The checked rows of a column file or a table."""

import re
from collections.abc import Iterable, Iterator

from at_allennlp.errors import quoted, setting
from at_allennlp.formats.source import BOM, Source, count_line_ends
from at_allennlp.formats.tables.headings import look_like_tags
from at_allennlp.formats.tables.rows import (
    BLANKS,
    CSV_SEPARATORS,
    MARKUP,
    SEPARATOR_NAMES,
    ColumnLayout,
    Row,
    count_filled,
    is_document_marker,
    is_metadata,
    read_csv_rows,
    split_on_spaces,
    unpaired_quote,
    unquote,
    without_needed_quotes,
)
from at_allennlp.sentence import UNKNOWN_TAG

_UNUSUAL_STARTS = frozenset("#<-\t\r\n \f\v\xa0\u3000" + BOM)
_BLOCK_MARKUP = re.compile(r"s|se[ng]\w*|p|doc\w*|text|div|head\w*|title|body", re.IGNORECASE)
_OPEN_QUOTE = re.compile(r'"[^"]+')


def read_rows(
    source: Source, layout: ColumnLayout, tagged: bool, inner_comments: bool = False
) -> Iterator[Row]:
    """Each line with its checked fields. `inner_comments` allows comments inside a sentence."""
    separator, width = layout.separator, layout.width
    blank = "\t" if separator == " " else " "
    needed = [index for index in (layout.word_index, layout.tag_index) if index is not None]
    is_csv = separator in CSV_SEPARATORS or (layout.in_quotes and separator == "\t")
    heading_line, headings = layout.heading_line or 0, list(layout.headings)
    # Where ids or numbers end the sentences, a comment cannot be mistaken for an end.
    inner_comments = inner_comments or bool(layout.sentence_indices or layout.first_number)
    rows: Iterable[Row]
    if is_csv:
        rows = read_csv_rows(source, separator)
    else:
        rows = ((line, line.rstrip("\r\n").split(separator)) for line in source.lines())
    in_sentence = False
    for number, (line, fields) in enumerate(rows, 1):
        if fields is None or number <= heading_line:
            yield line, None
            continue
        if (
            len(fields) != width
            or line[0] in _UNUSUAL_STARTS
            or '"' in line
            or (blank in line and (blank == "\t" or fields != [f.strip(" ") for f in fields]))
            or ("" in fields and (blank == "\t" or not all(fields[index] for index in needed)))
        ):
            content = line.lstrip(BOM).strip(BLANKS)
            if content[:1] == "#" and _is_comment(content, fields, layout):
                if in_sentence and not inner_comments:
                    raise _inner_comment(source, number, content)
                yield line, None
                continue
            if width > 1 and (markup := MARKUP.fullmatch(content)):
                detail = f"{quoted(content)} has no tag, and is skipped as markup."
                source.note(source.at(number), "Lines of markup", detail)
                in_sentence = in_sentence and not _BLOCK_MARKUP.fullmatch(markup[1])
                yield line, None if in_sentence else []
                continue
            if _is_blank(content, fields, layout):
                in_sentence = False
                yield line, []
                continue
            fields = _tidy(fields, layout) if is_csv else _split(line, layout)
            missing = width - len(fields) if headings and separator != " " else 0
            if missing > 0 and _OPEN_QUOTE.fullmatch(fields[-1]):
                raise unpaired_quote(source, number, line)
            fields += [""] * missing
            _check(fields, line, layout, source, number, tagged)
            row = line.rstrip("\r\n")  # Padded, so that a new column goes under its heading.
            line = row + separator * missing + line[len(row) :]
        # Tables joined by `cat` repeat their headings.
        may_repeat = headings and fields[-1] == headings[-1]
        in_sentence = not may_repeat or [fields[0].lstrip(BOM), *fields[1:]] != headings
        yield line, fields if in_sentence else []


def _is_blank(content: str, fields: list[str], layout: ColumnLayout) -> bool:
    if is_document_marker(content.replace('"', "")):
        return True
    if layout.separator in CSV_SEPARATORS or layout.in_quotes:
        return not "".join(fields).strip()
    # Alone on its line, a no-break space is a word only where words have no tag beside them.
    return not (content.strip("\f\v") if layout.width == 1 else content.strip())


def _is_comment(content: str, fields: list[str], layout: ColumnLayout) -> bool:
    """`#` also starts words, so a comment is only what cannot be a row, even a faulty one."""
    if is_document_marker(content):
        return False
    if layout.first_number or is_metadata(content):
        return True
    if not content.startswith("# "):
        return False
    if layout.separator in CSV_SEPARATORS:
        return count_filled(fields) == 1
    pieces = split_on_spaces(content)
    if layout.separator == "\t":
        typed_with_spaces = len(pieces) == layout.width and pieces[-1] in layout.last_fields
        return "\t" not in content and not typed_with_spaces
    ends_in_no_tag = pieces[-1].islower() and look_like_tags(layout.last_fields)
    return len(pieces) > layout.width or (ends_in_no_tag and pieces[-1] not in layout.last_fields)


def _inner_comment(source: Source, number: int, content: str) -> Exception:
    return source.error(
        number,
        f"{quoted(content)} is a comment inside a sentence, or a row of the wrong width. "
        "Put a blank line before a comment.",
    )


def _tidy(fields: list[str], layout: ColumnLayout) -> list[str]:
    """A row that the csv module has split."""
    fields, word = [field.strip(" ") for field in fields], layout.word_index
    if len(fields) > layout.width and fields[word : word + 2] == ["", ""]:
        fields[word : word + 2] = [layout.separator]  # The word is the separator, left unquoted.
    return fields[: max(layout.width, count_filled(fields))]


def _split(line: str, layout: ColumnLayout) -> list[str]:
    row = line.rstrip("\r\n")
    if layout.separator == " ":
        return [unquote(field) if layout.in_quotes else field for field in split_on_spaces(row)]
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
    fields = [field.strip(" ") or field for field in fields]
    return fields if layout.bare_quotes else list(map(without_needed_quotes, fields))


def _check(
    fields: list[str], line: str, layout: ColumnLayout, source: Source, number: int, tagged: bool
) -> None:
    """Refuse a faulty row. An empty tag that may pass becomes the unknown one."""
    row = line.rstrip("\r\n")
    if len(fields) != layout.width:
        raise source.error(number, _wrong_width(row, len(fields), layout))
    word = fields[layout.word_index]
    if not word:
        raise source.error(number, f"the word in {quoted(row)} is empty. Add it or drop the row.")
    for text in (word, "" if layout.tag_index is None else fields[layout.tag_index]):
        if "\n" in text.strip() or "\r" in text.strip():
            start = number - count_line_ends("".join(fields))
            raise unpaired_quote(source, start, f'"{text.splitlines()[0]}')
    if layout.tag_index is not None:
        tag = fields[layout.tag_index].strip()
        if tagged and not tag:
            raise source.error(
                number,
                f"the tag, column {layout.tag_index + 1} of {quoted(row)}, is empty. Write O for a "
                "word outside all spans and _ for an unknown tag, or check "
                f"{setting('tag_column')}.{_title_remedy(layout)}",
            )
        fields[layout.tag_index] = tag or UNKNOWN_TAG


def _wrong_width(row: str, count: int, layout: ColumnLayout) -> str:
    if layout.separator == " ":
        remedy = "If a word or a label holds a space, put tabs between the fields."
        if count > layout.width:
            remedy = "A word or a label seems to hold a space: put tabs between the fields."
    elif layout.separator == "\t":
        remedy = "Put one tab between fields."
    else:
        remedy = f"Put a field that holds {layout.separator!r} in double quotes."
    return (
        f"{quoted(row.strip(BLANKS))} has {count} field{'s' * (count > 1)}, but other rows have "
        f"{layout.width}, separated by {SEPARATOR_NAMES[layout.separator]}. {remedy} Every row "
        "needs the same fields, with _ for an unknown tag. If this is no column file, name its "
        f"format with --format.{_title_remedy(layout)}"
    )


def _title_remedy(layout: ColumnLayout) -> str:
    if layout.heading_line:
        return ""
    return " If this is a title above headings, give those to --word-column and --tag-column."
