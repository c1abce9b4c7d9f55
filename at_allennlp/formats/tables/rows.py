"""The lines of a column file as rows of fields: separators, quotes and comments."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from at_allennlp.errors import quoted
from at_allennlp.formats.source import BOM, Source

BLANKS = " \t\r\n"
CSV_SEPARATORS = (";", ",", "|", "/")
SEPARATOR_NAMES = dict(zip("\t ;,|/", "tabs spaces semicolons commas bars slashes".split()))

Table = dict[int, list[str]]  # rows by line number
# A line and its fields. They are empty if it ends a sentence, and None if it says nothing.
Row = tuple[str, list[str] | None]

_ROWS_TO_JUDGE = 500
_DOCUMENT_MARKER = re.compile(r"-DOCSTART-([\s,;]|$)|#(begin|end) document")
_METADATA = re.compile(r"# ?[^\W\d][\w. :-]*? =( |$)|# ?[^\W\d][\w.-]*=\S*$|# new(doc|par)$")
MARKUP = re.compile(r"</?([^\W\d][\w.:-]*)[^<>\t]*>[\t,; ]*")  # a line with nothing else
# What a spreadsheet would compute. Apostrophes may precede it, so that adding one can be undone.
_FORMULA = re.compile(r"'*(?!-\d+([.,]\d+)?\Z)[-=+@\t\r].", re.DOTALL)
_HAD_TO_BE_QUOTED = re.compile(r'"[^"]*(""|[,;])(""|[^"])*"')


@dataclass(frozen=True)
class ColumnLayout:
    """How one column file is laid out. Indices count from 0."""

    separator: str
    width: int
    word_index: int
    tag_index: int | None
    heading_line: int | None
    in_quotes: bool = False  # A spreadsheet put every text in quotes.
    last_fields: frozenset[str] = frozenset()
    headings: Sequence[str] = ()
    heading_row: str = ""  # as it is written
    sentence_indices: Sequence[int] = ()  # the columns whose change starts a sentence
    first_number: str | None = None  # of a sentence's first word, if column 1 numbers the words
    bare_quotes: bool = False  # A quote stands alone, so no spreadsheet saved the file.


def split_on_spaces(content: str) -> list[str]:
    # Not str.split(), which also splits at no-break and other Unicode spaces.
    return [field for field in content.replace("\t", " ").split(" ") if field]


def is_in_quotes(field: str) -> bool:
    return len(field) > 2 and field[0] == field[-1] == '"'


def unquote(field: str) -> str:
    return next(csv.reader([field], delimiter="\t"))[0] if is_in_quotes(field) else field


def without_needed_quotes(field: str) -> str:
    """Undo a spreadsheet's quoting between tabs, where a quote is also a word of its own."""
    return unquote(field) if field[:1] == '"' and _HAD_TO_BE_QUOTED.fullmatch(field) else field


def as_cell(text: str) -> str:
    """With an apostrophe first, if a spreadsheet would take it for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def from_cell(field: str) -> str:
    return field[1:] if field[:1] == "'" and _FORMULA.match(field) else field


def csv_row(fields: Iterable[str], separator: str = ",", in_quotes: bool = False) -> str:
    text = io.StringIO()
    cells = map(as_cell, fields) if separator in CSV_SEPARATORS else fields
    csv.writer(
        text, delimiter=separator, quoting=csv.QUOTE_ALL if in_quotes else csv.QUOTE_MINIMAL
    ).writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


def is_document_marker(content: str) -> bool:
    return _DOCUMENT_MARKER.match(content) is not None


def is_metadata(content: str) -> bool:
    """Whether this is a comment like `# sent_id = 4`, which no row resembles."""
    return _METADATA.match(content) is not None


def count_filled(fields: Sequence[str]) -> int:
    """A row's width without the empty fields that pad it."""
    return next((len(fields) - back for back, field in enumerate(reversed(fields)) if field), 0)


def commonest(widths: Iterable[int]) -> int:
    return Counter(widths).most_common(1)[0][0]


def head_rows(source: Source) -> dict[int, str]:
    """The first lines that are surely rows, by line number."""
    rows: dict[int, str] = {}
    doubtful: dict[int, str] = {}
    for number, line in source.head.items():
        content = line.lstrip(BOM).strip(BLANKS)
        if content.strip() and not is_document_marker(content) and not is_metadata(content):
            is_doubtful = content.startswith("# ") or MARKUP.fullmatch(content)
            (doubtful if is_doubtful else rows)[number] = line.rstrip("\r\n")
        if len(rows) == _ROWS_TO_JUDGE:
            break
    return rows or doubtful


def split_rows(rows: dict[int, str], separator: str, in_quotes: bool = False) -> Table:
    """Each line by itself, which is enough to judge the layout by. Empty rows are left out."""
    table = {}
    for number, row in rows.items():
        row = row.lstrip(BOM).replace("\r", "")[: csv.field_size_limit()]
        if separator == " ":
            fields = [unquote(field) if in_quotes else field for field in split_on_spaces(row)]
        elif separator == "\t" and not in_quotes:
            fields = [without_needed_quotes(field.strip(" ")) for field in row.split("\t")]
        else:
            fields = next(csv.reader([row], delimiter=separator, skipinitialspace=True))
        if any(field.strip(" ") for field in fields):
            table[number] = [field.strip(" ") for field in fields]
    return table


def csv_separator(rows: dict[int, str]) -> str | None:
    """The separator that gives most rows the same width, if any does."""

    def count_regular(separator: str) -> int:
        widths = Counter(map(len, split_rows(rows, separator).values()))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(("\t", *CSV_SEPARATORS), key=count_regular)
    filled = sum(1 for row in rows.values() if row.strip(best + " "))
    return best if 2 * count_regular(best) > filled else None


def read_csv_rows(source: Source, separator: str) -> Iterator[Row]:
    """Each line with its fields. A row of several lines has them at its last."""
    lines = enumerate(source.lines(), 1)
    # Strict reading allows no blanks after a quote.
    blanks_after_quote = re.compile(f'" +(?=[{separator}\r\n]|$)')
    waiting: list[str] = []
    taken: list[str] = []

    def take() -> str:
        taken.append(waiting.pop() if waiting else next(lines)[1])
        return blanks_after_quote.sub('"', taken[-1].lstrip(BOM))

    reader = csv.reader(iter(take, None), delimiter=separator, skipinitialspace=True, strict=True)
    for number, line in lines:
        if line[0] == "#" and is_metadata(line):  # A comment's quotes need not pair up.
            yield line, []
        elif '"' not in line and "'" not in line:
            yield line, line.lstrip(BOM).rstrip("\r\n").split(separator)
        else:
            waiting.append(line)
            try:
                fields = next(reader)
            except csv.Error:
                raise unpaired_quote(source, number, line) from None
            yield from ((each, None) for each in taken[:-1])
            yield taken[-1], list(map(from_cell, fields)) if separator != "\t" else fields
            taken.clear()


def unpaired_quote(source: Source, number: int, line: str) -> Exception:
    return source.error(
        number,
        f"a quote opens in {quoted(line.strip(BLANKS))} and does not close at the end of that "
        'field. In a table, the word " is written """", and a word holds no line break. Remove any '
        "line break from the field.",
    )
