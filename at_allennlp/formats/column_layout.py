"""What a column file's first lines say about its separator, width, word and tag columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from at_allennlp.formats.errors import InputError, quoted
from at_allennlp.formats.source import BOM, Source

BLANKS = " \t\r\n"
_DOCUMENT_MARKER = re.compile(r"-DOCSTART-(\s|$)|#(begin|end) document")
_METADATA = re.compile(r"# ?[^\W\d][\w. :-]*? =( |$)|# ?[^\W\d][\w.-]*=\S*$|# new(doc|par)$")
_TAG_LIKE = re.compile(r"[BIESLU]-\S+|[^\sa-z]{1,20}")
_NUMBER = re.compile(r"\d+([-.]\d+)?")
_WORD_HEADINGS = {"word", "token", "form", "text"}
_TAG_HEADINGS = {"tag", "label", "pos", "upos", "xpos", "ner", "chunk", "entity", "iob", "bio"}
_FLAGS = "--word-column and --tag-column (`word_column` and `tag_column` in a config)"


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    word_index: int
    tag_index: int | None
    heading_line: int | None
    quoted: bool  # A spreadsheet put every field in quotes.
    last_fields: frozenset[str]


def split_on_spaces(content: str) -> list[str]:
    # Not str.split(), which also splits at no-break and other Unicode spaces.
    return [field for field in content.replace("\t", " ").split(" ") if field]


def is_document_marker(content: str) -> bool:
    return _DOCUMENT_MARKER.match(content) is not None


def is_metadata(content: str) -> bool:
    """Whether this is a comment like `# sent_id = 4`, which no row resembles."""
    return _METADATA.match(content) is not None


def look_like_tags(values: Sequence[str]) -> bool:
    """Whether the values are capitals and signs, as nearly all tag sets and no running text are."""
    return all(_TAG_LIKE.fullmatch(value) and value.isascii() for value in values) and any(
        value.lower() != value for value in values
    )


def head_rows(source: Source) -> dict[int, str]:
    """The first lines that are surely rows, by line number."""
    rows: dict[int, str] = {}
    doubtful: dict[int, str] = {}
    for number, line in enumerate(source.head(), 1):
        content = line.lstrip(BOM).strip(BLANKS)
        if content.strip() and not is_document_marker(content) and not is_metadata(content):
            (doubtful if content.startswith("# ") else rows)[number] = line.rstrip("\r\n")
    return rows or doubtful


def looks_like_columns(source: Source) -> bool:
    """Whether a file that might be running text is rather a table of words and tags."""
    rows = list(head_rows(source).values())
    on_tabs = all("\t" in row.rstrip(BLANKS) for row in rows)
    table = [row.rstrip(BLANKS).split("\t") if on_tabs else split_on_spaces(row) for row in rows]
    if len(table) < 2 or len({len(fields) for fields in table}) > 1 or len(table[0]) < 2:
        return False
    columns = list(zip(*table, strict=True))
    if on_tabs:
        return any(look_like_tags(column) for column in columns[1:])
    return look_like_tags(columns[-1]) and not look_like_tags(columns[0])


def column_number(value: int | str | None, name: str) -> int | None:
    if value is None:
        return None
    if not str(value).isdecimal() or int(value) < 1:
        raise InputError(
            f"The {name} column of a column file is a number from 1 up, not {value!r}. "
            f"Set --{name}-column (`{name}_column` in a config) to one."
        )
    return int(value)


def find_layout(
    source: Source,
    word_column: int | None,
    tag_column: int | None,
    *,
    tagged: bool,
    stated: bool,
    usual_word_column: int | None = None,
) -> Layout:
    """Settle the layout, or refuse a file whose likeliest reading is not the default one.

    `stated` says that the user or the extension named the format.
    """
    rows = head_rows(source)
    heading_line = next((number for number in list(rows)[:1] if _is_heading(rows[number])), None)
    rows = {number: row for number, row in rows.items() if number != heading_line}
    if not rows:
        width = max(word_column or 1, tag_column or 1, 1 + tagged)
        tag_index = (tag_column or width) - 1 if width > 1 else None
        return Layout(
            "\t", width, (word_column or 1) - 1, tag_index, heading_line, False, frozenset()
        )
    line = next(iter(rows))
    first_row = quoted(rows[line])
    separator, width, table = _split_rows(list(rows.values()), words_only=stated and not tagged)
    columns = [[fields[index].strip(" ") for fields in table] for index in range(width)]

    if width == 1:
        _refuse_other_separators(source, line, columns[0])
    if not (stated or tagged or word_column) and separator == " " and len(table) < 20:
        if not any(look_like_tags(column) for column in columns[1:]) or len(rows) == 1:
            raise source.error(
                line,
                f"{first_row} could be a row of columns or a sentence. Say which with --format: "
                "columns, lines (one tokenised sentence a line), text or jsonl.",
            )
    if word_column is None and usual_word_column and usual_word_column <= width:
        if not look_like_tags(columns[usual_word_column - 1]):
            word_column = usual_word_column
    if width == 10 and any(re.fullmatch(r"\d+-\d+", value) for value in columns[0]):
        raise source.error(line, "the file is CoNLL-U. Name it *.conllu, or use --format conllu.")
    if word_column is None and width > 1:
        _refuse_unlikely_words(source, line, first_row, columns)
    word_column = word_column or 1

    if tag_column is None and tagged and width > word_column + 1 > 2:
        raise source.error(
            line,
            f"any of the last {width - word_column} columns of {first_row} could hold the tags. "
            "Say which with --tag-column (`tag_column` in a config).",
        )
    needed = max(word_column, tag_column or 1, 1 + tagged)
    if width < needed:
        raise source.error(
            line,
            f"{first_row} has {width} column{'s' * (width > 1)}, but {needed} are needed. Separate "
            f"the word and its tag by a tab or a space, and check {_FLAGS}.",
        )
    if word_column == (tag_column or (width if tagged else None)):
        raise source.error(line, f"column {word_column} cannot be both word and tag. Set {_FLAGS}.")
    if (
        tag_column is None
        and width > word_column
        and (word_column == 1 or width == word_column + 1)
    ):
        tag_column = width
    return Layout(
        separator,
        width,
        word_column - 1,
        tag_column - 1 if tag_column else None,
        heading_line,
        width > 1 and all(len(tag) > 2 and tag[0] == tag[-1] == '"' for tag in columns[-1]),
        frozenset(columns[-1]),
    )


def _is_heading(row: str) -> bool:
    fields = [field.strip('"#') for field in split_on_spaces(row.lstrip(BOM))]
    names = [field.lower().removesuffix("s") for field in fields] + [f.lower() for f in fields]
    names += [name.rpartition("_")[2] for name in names]
    return (
        not _WORD_HEADINGS.isdisjoint(names)
        and not _TAG_HEADINGS.isdisjoint(names)
        and not {"NN", "NNS", "NOUN", "O"} & set(fields)
    )


def _split_rows(rows: list[str], words_only: bool) -> tuple[str, int, list[list[str]]]:
    """The separator, the width, and the fields of the rows that have that width."""
    on_tabs = [row.split("\t") for row in rows if "\t" in row.rstrip(BLANKS)]
    if on_tabs:
        separator, table = "\t", on_tabs
        while all(not fields[-1].strip(" ") for fields in table):  # A spreadsheet's padding.
            table = [fields[:-1] for fields in table]
        if len({len(fields) for fields in table}) > 1:  # Tabs doubled to line the columns up.
            table = [[field for field in fields if field] for fields in table]
    else:
        separator, table = " ", [split_on_spaces(row) for row in rows]
    width = Counter(map(len, table)).most_common(1)[0][0]
    if separator == " " and width == 1:
        ends = [fields[-1] for fields in table if len(fields) > 1]
        if not ends or (words_only and not look_like_tags(ends)):
            return "\t", 1, [[row.strip(BLANKS)] for row in rows]
        width = next(len(fields) for fields in table if len(fields) > 1)
    return separator, width, [fields for fields in table if len(fields) == width]


def _refuse_other_separators(source: Source, line: int, values: list[str]) -> None:
    for mark in ",;|/":
        if len(values) > 1 and all(mark in value for value in values):
            ends = [value.rpartition(mark)[2].strip('"') for value in values[1:]]
            if look_like_tags([end for end in ends if end]):
                raise source.error(
                    line,
                    f"{quoted(values[0])} seems to have {mark!r} between its columns. Save the "
                    "file with tabs or spaces between them.",
                )


def _refuse_unlikely_words(source: Source, line: int, row: str, columns: list[list[str]]) -> None:
    first, *others = columns
    if all(look_like_tags(column) for column in others):
        return
    if all(_NUMBER.fullmatch(value) for value in first):
        cause = "numbers the words"
    elif len(first) > 1 and look_like_tags(first) and not look_like_tags(others[-1]):
        cause = "seems to hold tags or identifiers"
    else:
        return
    remedy = "use --format conllu" if len(columns) == 10 else f"set {_FLAGS}"
    raise source.error(
        line,
        f"column 1, where the word is expected, {cause}: {row}. To say where the words and tags "
        f"are, {remedy}. Columns count from 1.",
    )
