"""What a column file's first lines say of its separator, headings and width."""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.source import BOM, Source
from at_allennlp.formats.tables.choice import choose_columns, find_unnamed_ids
from at_allennlp.formats.tables.headings import (
    count_words,
    find_heading_line,
    find_unlike_row,
    heads_words,
    is_lone_first,
    look_like_tags,
)
from at_allennlp.formats.tables.rows import (
    BLANKS,
    CSV_SEPARATORS,
    SEPARATOR_NAMES,
    ColumnLayout,
    Table,
    commonest,
    count_filled,
    csv_separator,
    head_rows,
    is_in_quotes,
    split_rows,
)

logger = logging.getLogger(__name__)

_ENDS_IN_DIGIT = re.compile(r".+\d")
_EXTENSIONS = (".tsv", ".csv", ".conll", ".iob", ".bio")  # They say that a file is no running text.


def looks_like_columns(source: Source) -> bool:
    """Whether a file that might be running text is rather a table of words and tags."""
    rows = head_rows(source)
    separator = _separator(rows, is_csv=False)
    if separator == " " and _unstated_separator(rows, needs_tags=False):
        return True
    table = split_rows(rows, separator)
    heading_line = find_heading_line(table) or 0
    filled = [
        fields[: count_filled(fields)]
        for number, fields in table.items()
        if number > heading_line and fields[0] != "#"
    ]
    width = commonest(map(len, filled)) if filled else 0
    regular = [fields for fields in filled if len(fields) == width]
    if width < 2 or len(regular) < max(2, 0.8 * len(filled)):
        return False
    first, *others = zip(*regular)
    if separator == " ":
        ends_repeat = len(first) >= 10 and 2 * len(set(others[-1])) <= len(set(first))
        ends_in_tags = look_like_tags(others[-1], 0.8) and not look_like_tags(first, 0.8)
        return ends_in_tags or (ends_repeat and all(end[-1].isalnum() for end in others[-1][:2]))
    is_spaceless = " " not in "".join(first + others[-1]) and any(first)
    return bool(heading_line) or is_spaceless or any(map(look_like_tags, others))


def layout_of(source: Source, options: ReadOptions, is_csv: bool = False) -> ColumnLayout:
    """Settle the layout, or refuse a file whose likeliest reading is not the default one."""
    rows = head_rows(source)
    is_csv = is_csv or bool(source.separator)
    separator = source.separator or _separator(rows, is_csv)
    in_quotes = separator not in CSV_SEPARATORS and _has_quoted_column(rows, separator)
    table = split_rows(rows, separator, in_quotes)
    heading_line = _heading_line(source, table, options, is_csv)
    heading_row = table.get(heading_line or 0, [])
    table = {n: fields for n, fields in table.items() if n > (heading_line or 0)}
    numbers = [fields[0] for fields in table.values() if fields[0][:1] != "#"]
    has_room = any(len(fields) > 2 for fields in table.values()) or bool(heading_row)
    numbered = has_room and str(options.word_column) != "1" and count_words(numbers)
    if numbered:
        table = {n: fields for n, fields in table.items() if fields[0][:1] != "#"}
    if not table:  # Any layout fits, so only the lines are kept.
        return ColumnLayout(separator, 1, 0, None, heading_line)

    is_stated = bool(options.format) or source.extension.startswith(_EXTENSIONS)
    line = next(iter(table))
    row = quoted(rows[line])
    try:
        if separator == " " and _are_words_alone(table, rows, options, is_stated):
            separator, table = "\t", {n: [rows[n].strip(BLANKS)] for n in table}
        headings, columns = _columns(heading_row, list(table.values()), separator)
        is_chosen = is_stated or options.needs_tags or options.word_column or headings
        if separator == " " and not is_chosen:
            _refuse_sentences(columns, row)
        word, tag, ids = choose_columns(columns, headings, options, numbered, row)
        restarts = numbered and numbers.count(numbers[0]) > 1
        if not (ids or restarts or _has_blank_rows(table)):
            ids = find_unnamed_ids(columns, headings, options, (word, tag))
    except InputError as error:
        raise source.error(line, str(error)) from None
    if tag is not None and heading_line is None and is_lone_first(columns[tag]):
        logger.warning(
            "%s: the tag in %s is in none of the next rows. If this row holds headings, give them "
            "to --word-column and --tag-column (`word_column` and `tag_column` in a config).",
            source.at(line),
            row,
        )
    if len(set(columns[word])) > 4 and all(map(_ENDS_IN_DIGIT.fullmatch, columns[word])):
        logger.warning(
            "%s: every word ends in a digit, as in %s, and is read so. If the digits give each "
            "character's place in its word, remove them.",
            source.at(line),
            row,
        )
    return ColumnLayout(
        separator,
        len(columns),
        word,
        tag,
        heading_line,
        in_quotes,
        frozenset(columns[-1]),
        headings,
        heading_row=rows[heading_line].lstrip(BOM) if heading_line and headings else "",
        sentence_indices=ids,
        first_number=numbers[0] if numbered else None,
        bare_quotes=any('"' in row.split("\t") for row in rows.values()),
    )


def _separator(rows: dict[int, str], is_csv: bool) -> str:
    """Only a file's name or its headings can say that commas separate, as they are also words."""
    if is_csv and (separator := csv_separator(rows)):
        return separator
    if any("\t" in row.rstrip(BLANKS) for row in rows.values()):
        return "\t"
    separator = csv_separator(rows)
    if separator in CSV_SEPARATORS and find_heading_line(split_rows(rows, separator)):
        return separator
    return " "


def _has_quoted_column(rows: dict[int, str], separator: str) -> bool:
    """Whether a program put every text in quotes. It leaves numbers and titles without."""
    quotes = (map(is_in_quotes, row.strip(" ").split(separator)) for row in rows.values())
    counts = [sum(column) for column in zip_longest(*quotes, fillvalue=False)]
    return len(rows) > 1 and max(counts) >= 0.8 * len(rows)


def _heading_line(source: Source, table: Table, options: ReadOptions, is_csv: bool) -> int | None:
    chosen = options.word_column, options.tag_column, options.sentence_column
    usual = options.trained.word_column if options.trained else None
    number = find_heading_line(table, chosen if any(chosen) else [usual])
    first = next(iter(table), 0)
    if number is None and is_csv and table and heads_words(table):
        number = first
    if number is None and (number := find_unlike_row(table)):
        shown = ", ".join(map(quoted, table[number]))
        logger.warning("%s: %s are read as column headings.", source.at(number), shown)
    if number and number > first:
        logger.warning(
            "%s: what stands above the headings of line %d is read as a title, and not as words.",
            source.at(first),
            number,
        )
    return number


def _unstated_separator(rows: dict[int, str], needs_tags: bool) -> str | None:
    """A sign such as a comma that seems to separate the columns, though nothing says so."""
    separator = csv_separator(rows)
    if separator not in CSV_SEPARATORS or len(rows) < 2:
        return None
    ends = [fields[-1] for fields in split_rows(rows, separator).values()]
    pieces = list(split_rows(rows, " ").values())
    follows_each_word = all(len(each) < 3 and each[0].endswith(separator) for each in pieces)
    is_one_field = commonest(map(len, pieces)) == 1
    fits = (is_one_field or follows_each_word) and (needs_tags or look_like_tags(ends, 0.8))
    return separator if fits else None


def _are_words_alone(
    table: Table, rows: dict[int, str], options: ReadOptions, is_stated: bool
) -> bool:
    """Whether each line is one word, which may hold spaces."""
    if separator := _unstated_separator(rows, options.keeps_tags):
        raise InputError(
            f"{quoted(next(iter(rows.values())))} seems to have {SEPARATOR_NAMES[separator]} "
            'between its columns. Name the file *.csv, or use --format csv (`format: "csv"` in a '
            f"config).{' If each line is a sentence, use --format lines.' * (separator in '/|')}"
        )
    if commonest(map(len, table.values())) > 1:
        return False
    ends = [fields[-1] for fields in table.values() if len(fields) > 1]
    return not ends or (is_stated and not options.needs_tags and not look_like_tags(ends))


def _columns(
    headings: list[str], table: list[list[str]], separator: str
) -> tuple[list[str], list[Sequence[str]]]:
    """The headings if they fit, and the values of the rows that have the commonest width."""
    if separator == "\t":
        table = [fields for fields in table if len(fields) > 1] or table
        packed = [[field for field in fields if field] for fields in table]
        is_ragged = len({count_filled(fields) for fields in table}) > 1
        if is_ragged and len(set(map(len, packed))) == 1:  # Tabs doubled to line the columns up.
            table, headings = packed, [heading for heading in headings if heading]
    widths = [count_filled(fields) for fields in table]
    if separator == " " or not headings or len(headings) < commonest(widths):
        lengths = [len(fields) for fields in table]
        length = commonest([each for each in lengths if each > 1] or lengths)
        table = [fields for fields in table if len(fields) == length]
        width = max(map(count_filled, table))
        headings = headings if len(headings) == width else []
    else:
        full = [width for width in widths if width <= len(headings)]
        width = max([count_filled(headings), *full])
    padded = (fields[:width] + [""] * (width - len(fields)) for fields in table)
    return headings[:width], list(zip(*padded))


def _refuse_sentences(columns: Sequence[Sequence[str]], row: str) -> None:
    """A few lines of text may be equally long by chance, and only their first words be read."""
    count = len(columns[0])
    if count == 1 or (count < 20 and not any(map(look_like_tags, columns[1:]))):
        raise InputError(
            f"{row} could be a row of columns or a sentence. Say which with --format: columns, "
            "lines (one tokenised sentence a line) or text."
        )


def _has_blank_rows(table: Table) -> bool:
    """Whether enough lines are blank to be the ends of sentences."""
    gaps = sum(after > before + 1 for before, after in pairwise(table))
    return gaps > len(table) / 100
