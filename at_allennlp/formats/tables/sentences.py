"""A table's rows as sentences. A blank row, a new id or number, or HIPE's flag ends one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.options import Reading, ReadOptions, TagUse
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.columns import read_rows
from at_allennlp.formats.tables.headings import index_of, is_number, named_indices
from at_allennlp.formats.tables.layout import layout_of
from at_allennlp.formats.tables.rows import (
    CSV_SEPARATORS,
    ColumnLayout,
    Row,
    head_rows,
    split_on_spaces,
    split_rows,
)
from at_allennlp.sentence import (
    MAX_SENTENCE_WORDS,
    MAX_STRAY_LINES,
    UNKNOWN_TAG,
    Sentence,
    check_limits,
    known_tags,
)

_HIPE_WORDS, _HIPE_TAGS, _HIPE_FLAGS = "TOKEN", "NE-COARSE-LIT", "MISC"
_HIPE_HEADINGS = re.compile(rf'"?{_HIPE_WORDS}[" ]*[\t,;][" ]*{_HIPE_TAGS}\b', re.IGNORECASE)
_HIPE_ENDS = {"EndOfSentence", "PySBDSegment"}  # The second is 2020's.
_FORMULA_ERROR = re.compile(r"#[^\Wa-z\d]{3,8}[?!]|Err:5\d\d|\d{4}-\d\d-\d\d 00:00:00")


def open_table(source: Source, options: ReadOptions, is_csv: bool = False) -> Reading:
    layout = layout_of(source, options, is_csv)
    format = "csv" if layout.separator in CSV_SEPARATORS else "columns"
    if _has_sentence_rows(source, layout):
        sentences = _read_sentence_rows(source, layout, options.keeps_tags)
        return Reading(source, format, sentences, layout, layout.headings)
    rows = read_rows(source, layout, options.keeps_tags)
    if layout.sentence_indices:
        rows = _ended_by_ids(rows, layout)
    elif layout.first_number:
        rows = _ended_by_numbers(rows, layout.first_number)
    return Reading(source, format, _gather(rows, source, layout, options), layout, layout.headings)


def is_hipe(source: Source) -> bool:
    return _HIPE_HEADINGS.match(source.first_line) is not None


def open_hipe(source: Source, options: ReadOptions) -> Reading:
    # A heading among the choices is what finds the row of headings.
    options = replace(options, word_column=_HIPE_WORDS, tag_column=options.tag_column or _HIPE_TAGS)
    layout = layout_of(source, options, is_csv=True)
    rows = read_rows(source, layout, options.keeps_tags, inner_comments=True)
    if (flag_index := index_of(_HIPE_FLAGS, layout.headings)) is not None:
        rows = _ended_by_flags(rows, flag_index)
    return Reading(source, "hipe", _gather(rows, source, layout, options), layout, layout.headings)


def open_with_columns(
    open_file: Callable[[Source, ReadOptions], Reading], source: Source, options: ReadOptions
) -> Reading:
    """Adds any named `columns` to a format whose sentences keep their rows' fields."""
    if not options.columns:
        return open_file(source, options)
    last = max(options.columns.values()) if isinstance(options.columns, dict) else None
    tag_use = TagUse.NEEDED if last else TagUse.IGNORED
    reading = open_file(source, replace(options, tag_column=last, tag_use=tag_use))
    try:
        indices = named_indices(options, reading.headings)
    except InputError as error:
        raise source.error(1, str(error)) from None
    word_index = reading.layout.word_index if reading.layout else 0
    if word_index in indices.values():
        raise InputError(
            f"{source.name}: column {word_index + 1} holds the words. Remove it from `columns`, "
            "or set `word_column`."
        )
    return replace(
        reading, sentences=(_with_columns(each, indices, source) for each in reading.sentences)
    )


def _with_columns(sentence: Sentence, indices: Mapping[str, int], source: Source) -> Sentence:
    for name, index in indices.items():
        values = ["".join(fields[index : index + 1]).strip(" ") for fields in sentence.fields]
        if "" in values:
            raise source.error(
                sentence.line_of(values.index("")),
                f"the column {name} is empty. Write _ for a value that is not known.",
            )
        sentence.columns[name] = known_tags(values)
    sentence.tags = next(iter(sentence.columns.values()))
    return sentence


def _gather(
    rows: Iterable[Row], source: Source, layout: ColumnLayout, options: ReadOptions
) -> Iterator[Sentence]:
    """Sentences from rows. A row with no line ends a sentence where the file has no blank one."""
    word_index, tag_index = layout.word_index, layout.tag_index
    word_rows: list[int] = []
    lines: list[str] = []
    table: list[list[str]] = []
    first = 1  # The number of lines[0].

    def finish() -> Sentence:
        words = [fields[word_index] for fields in table]
        tags = [UNKNOWN_TAG if tag_index is None else fields[tag_index] for fields in table]
        line = first + (word_rows[0] if word_rows else 0)
        check_limits(words, source.at(line))
        sentence = Sentence(words, known_tags(tags), line, lines, word_rows)
        sentence.fields = table if options.columns else ()
        if layout.separator != " " and _FORMULA_ERROR.search("".join(words)):
            _note_formula_errors(sentence, source)
        return sentence

    for line, fields in rows:
        if fields:
            table.append(fields)
            word_rows.append(len(lines))
            lines.append(line)
            if len(table) > MAX_SENTENCE_WORDS:
                finish()  # It refuses.
            continue
        if line:
            lines.append(line)
        is_ended = fields is not None if table else len(lines) >= MAX_STRAY_LINES
        if is_ended:
            yield finish()
            first += len(lines)
            word_rows, lines, table = [], [], []
    if lines:
        yield finish()


def _note_formula_errors(sentence: Sentence, source: Source) -> None:
    for position, word in enumerate(sentence.words):
        if _FORMULA_ERROR.fullmatch(word):
            source.note(
                source.at(sentence.line_of(position)),
                "Such words",
                f"{quoted(word)} is what a spreadsheet leaves of a word that it took for a "
                "formula or a date. Restore the word, in a column formatted as text.",
            )


def _ended_by_ids(rows: Iterable[Row], layout: ColumnLayout) -> Iterator[Row]:
    """An id may be on each of its sentence's rows, or on the first. Blank rows then say nothing."""
    current = dict.fromkeys(layout.sentence_indices, "")
    for line, fields in rows:
        for index in layout.sentence_indices:
            if fields and fields[index] not in ("", current[index]):
                current[index] = fields[index]
                yield "", []
        yield line, fields or None


def _ended_by_numbers(rows: Iterable[Row], first_number: str) -> Iterator[Row]:
    for line, fields in rows:
        if fields and fields[0] == first_number:
            yield "", []
        is_range = fields and is_number(fields[0]) and not fields[0].isdecimal()
        yield line, None if is_range else fields


def _ended_by_flags(rows: Iterable[Row], index: int) -> Iterator[Row]:
    for line, fields in rows:
        yield line, fields
        if fields and not _HIPE_ENDS.isdisjoint(fields[index].split("|")):
            yield "", []


def _has_sentence_rows(source: Source, layout: ColumnLayout) -> bool:
    """Whether most rows have several words. Refuses those whose tags cannot be laid on them."""
    if layout.tag_index is None or layout.separator == " ":
        return False
    table = split_rows(head_rows(source), layout.separator, layout.in_quotes)
    cells = {
        number: (fields[layout.word_index], fields[layout.tag_index])
        for number, fields in table.items()
        if len(fields) >= layout.width and number > (layout.heading_line or 0)
    }
    lists = [number for number, (_, tags) in cells.items() if tags[:1] + tags[-1:] == "[]"]
    if 2 * len(lists) > len(cells):
        raise source.error(
            lists[0],
            f"the tags {quoted(cells[lists[0]][1])} are a list in one field of a table. Export the "
            "data as JSON or JSON lines instead.",
        )
    several = [w for w, tags in cells.values() if w.count(" ") > (0 if " " in tags else 1)]
    return 2 * len(several) > len(cells)


def _read_sentence_rows(source: Source, layout: ColumnLayout, tagged: bool) -> Iterator[Sentence]:
    assert layout.tag_index is not None
    rows = read_rows(source, layout, tagged, inner_comments=True)
    for number, (_, fields) in enumerate(rows, 1):
        if not fields:
            continue
        words = split_on_spaces(fields[layout.word_index])
        tags = split_on_spaces(fields[layout.tag_index])
        check_limits(words, source.at(number))
        if len(tags) != len(words):
            if tagged and tags != [UNKNOWN_TAG]:
                raise source.error(
                    number,
                    f"each row is read as a sentence, but this one has {len(words)} words and "
                    f"{len(tags)} tags. Give each word one tag, with spaces between both, "
                    f"or check {setting('tag_column')}.",
                )
            tags = [UNKNOWN_TAG] * len(words)
        yield Sentence(words, known_tags(tags), number)
