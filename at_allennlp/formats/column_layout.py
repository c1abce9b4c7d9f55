"""What a column file's first lines say about its separator, width, word and tag columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.source import BOM, Source
from at_allennlp.moved import forwarding

BLANKS = " \t\r\n"
_ROWS_TO_JUDGE = 500
_DOCUMENT_MARKER = re.compile(r"-DOCSTART-(\s|$)|#(begin|end) document")
_METADATA = re.compile(r"# ?[^\W\d][\w. :-]*? =( |$)|# ?[^\W\d][\w.-]*=\S*$|# new(doc|par)$")
_TAG_LIKE = re.compile(r"[BIESLU]-\S+|[!-`{-~]{1,20}")
_NUMBER = re.compile(r"\d+([-.]\d+)?")
_WORD_HEADINGS = {"word", "token", "form", "text"}
_TAG_HEADINGS = {"tag", "label", "pos", "upos", "xpos", "ner", "chunk", "entity", "iob", "bio"}
_FLAGS = "--word-column and --tag-column (`word_column` and `tag_column` in a config)"


@dataclass(frozen=True)
class ColumnLayout:
    """How one column file is laid out. Indices count from 0."""

    separator: str
    width: int
    word_index: int
    tag_index: int | None
    heading_line: int | None
    in_quotes: bool = False  # A spreadsheet put every field in quotes.
    last_fields: frozenset[str] = frozenset()


def split_on_spaces(content: str) -> list[str]:
    # Not str.split(), which also splits at no-break and other Unicode spaces.
    return [field for field in content.replace("\t", " ").split(" ") if field]


def is_in_quotes(field: str) -> bool:
    return len(field) > 2 and field[0] == field[-1] == '"'


def unquote(field: str) -> str:
    return field[1:-1].replace('""', '"') if is_in_quotes(field) else field


def is_document_marker(content: str) -> bool:
    return _DOCUMENT_MARKER.match(content) is not None


def is_metadata(content: str) -> bool:
    """Whether this is a comment like `# sent_id = 4`, which no row resembles."""
    return _METADATA.match(content) is not None


def look_like_tags(values: Sequence[str]) -> bool:
    """Whether the values are capitals and signs, as nearly all tag sets and no running text are."""
    return all(_TAG_LIKE.fullmatch(value) for value in values) and any(
        re.search("[A-Z]", value) for value in values
    )


def head_rows(source: Source) -> dict[int, str]:
    """The first lines that are surely rows, by line number."""
    rows: dict[int, str] = {}
    doubtful: dict[int, str] = {}
    for number, line in enumerate(source.head(), 1):
        content = line.lstrip(BOM).strip(BLANKS)
        if content.strip() and not is_document_marker(content) and not is_metadata(content):
            (doubtful if content.startswith("# ") else rows)[number] = line.rstrip("\r\n")
        if len(rows) == _ROWS_TO_JUDGE:
            break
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
) -> ColumnLayout:
    """Settle the layout, or refuse a file whose likeliest reading is not the default one.

    `stated` says that the user or the extension named the format.
    """
    rows = head_rows(source)
    heading_line = next((number for number in list(rows)[:1] if _is_heading(rows[number])), None)
    rows = {number: row for number, row in rows.items() if number != heading_line}
    if not rows:
        width = max(word_column or 1, tag_column or 1, 1 + tagged)
        tag_index = (tag_column or width) - 1 if width > 1 else None
        return ColumnLayout("\t", width, (word_column or 1) - 1, tag_index, heading_line)

    line = next(iter(rows))
    row = quoted(rows[line])
    try:
        separator, table = _split_rows(list(rows.values()), words_only=stated and not tagged)
        columns = [[field.strip(" ") for field in column] for column in zip(*table)]
        in_quotes = len(columns) > 1 and all(map(is_in_quotes, columns[-1]))
        if in_quotes:
            columns = [[unquote(field) for field in column] for column in columns]
        if separator == " " and not (stated or tagged or word_column):
            _refuse_sentences(columns, row)
        word_column = _word_column(columns, row, word_column, usual_word_column)
        tag_column = _tag_column(columns, row, word_column, tag_column, tagged)
    except InputError as error:
        raise source.error(line, str(error)) from None
    return ColumnLayout(
        separator,
        len(columns),
        word_column - 1,
        tag_column - 1 if tag_column else None,
        heading_line,
        in_quotes,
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


def _split_rows(rows: list[str], words_only: bool) -> tuple[str, list[list[str]]]:
    """The separator, and the fields of the rows that have the commonest width."""
    on_tabs = [row.split("\t") for row in rows if "\t" in row.rstrip(BLANKS)]
    if on_tabs:
        separator, table = "\t", on_tabs
        while all(not fields[-1].strip(" ") for fields in table):  # A spreadsheet's padding.
            table = [fields[:-1] for fields in table]
        if len({len(fields) for fields in table}) > 1:  # Tabs doubled to line the columns up.
            table = [[field for field in fields if field] for fields in table]
    else:
        separator, table = " ", [split_on_spaces(row) for row in rows]
    widths = Counter(map(len, table))
    width = widths.most_common(1)[0][0]
    if separator == " " and width == 1:
        _refuse_other_separators(rows)
        ends = [fields[-1] for fields in table if len(fields) > 1]
        if not ends or (words_only and not look_like_tags(ends)):
            return "\t", [[row.strip(BLANKS)] for row in rows]
        width = next(width for width in widths if width > 1)
    return separator, [fields for fields in table if len(fields) == width]


def _refuse_other_separators(rows: list[str]) -> None:
    for mark in ",;|/":
        if len(rows) > 1 and all(mark in row for row in rows):
            ends = [row.rpartition(mark)[2].strip('" ') for row in rows[1:]]
            if look_like_tags([end for end in ends if end]):
                raise InputError(
                    f"{quoted(rows[0])} seems to have {mark!r} between its columns. Save the file "
                    "with tabs or spaces between them."
                )


def _refuse_sentences(columns: list[list[str]], row: str) -> None:
    """A few lines of text may be equally long by chance, and only their first words be read."""
    count = len(columns[0])
    if count == 1 or (count < 20 and not any(map(look_like_tags, columns[1:]))):
        raise InputError(
            f"{row} could be a row of columns or a sentence. Say which with --format: columns, "
            "lines (one tokenised sentence a line) or text."
        )


def _word_column(columns: list[list[str]], row: str, given: int | None, usual: int | None) -> int:
    first, *others = columns
    if len(columns) == 10 and any(re.fullmatch(r"\d+-\d+", value) for value in first):
        raise InputError("the file is CoNLL-U. Name it *.conllu, or use --format conllu.")
    if given or not others:
        return given or 1
    if usual and 1 < usual <= len(columns) and not look_like_tags(columns[usual - 1]):
        return usual

    repeats = sum(value == previous for previous, value in pairwise(first))
    if all(map(look_like_tags, others)) and (len(others) == 1 or first[:2] != ["1", "2"]):
        return 1
    if all(_NUMBER.fullmatch(value) for value in first):
        cause = "numbers the words"
    elif len(first) > 1 and look_like_tags(first):
        cause = "seems to hold tags"
    elif len(first) > 4 and (
        all(re.search("[0-9]", value) for value in first)
        or (len(others) > 1 and repeats > len(first) / 2)
    ):
        cause = "seems to hold identifiers"
    else:
        return 1
    remedy = "use --format conllu" if len(columns) == 10 else f"set {_FLAGS}"
    raise InputError(
        f"column 1, where the word is expected, {cause}: {row}. To say where the words and tags "
        f"are, {remedy}. Columns count from 1."
    )


def _tag_column(
    columns: list[list[str]], row: str, word_column: int, given: int | None, tagged: bool
) -> int | None:
    width = len(columns)
    needed = max(word_column, given or 1, 1 + tagged)
    if width < needed:
        raise InputError(
            f"{row} has {width} column{'s' * (width > 1)}, but {needed} are needed. Separate the "
            f"word and its tag by a tab or a space, and check {_FLAGS}."
        )
    if word_column == (given or (width if tagged else None)):
        raise InputError(f"column {word_column} cannot be both word and tag. Set {_FLAGS}.")
    if given or word_column == width:
        return given
    # The last column holds the tags in CoNLL's layout, but elsewhere lemmas, scores or remarks.
    *between, last = columns[word_column:]
    if not between or (
        word_column == 1 and (look_like_tags(last) or not any(map(look_like_tags, between)))
    ):
        return width
    if tagged:
        raise InputError(
            f"any of the last {width - word_column} columns of {row} could hold the tags. Say "
            "which with --tag-column (`tag_column` in a config)."
        )
    return None


__getattr__ = forwarding(__name__)
