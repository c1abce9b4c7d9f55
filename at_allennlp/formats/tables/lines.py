"""A sentence a line: words alone, or each with its tags, as `word/TAG` or `word|pos|tag`."""

from collections.abc import Iterator
from itertools import islice

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.options import Reading, ReadOptions, TagUse
from at_allennlp.formats.source import BOM, Source
from at_allennlp.formats.tables.choice import choose_tag_index
from at_allennlp.formats.tables.headings import column_index, look_like_tags
from at_allennlp.formats.tables.rows import split_on_spaces
from at_allennlp.sentence import UNKNOWN_TAG, Sentence, check_limits, known_tags

_MARKS = "/|"
_LINES_TO_JUDGE = 200
_MOST = 2 / 3  # The rest are slips, which get an error with their line.


def has_tagged_lines(source: Source) -> bool:
    """Whether the file shows by itself that it is lines of words with their tags."""
    lines = [line.strip() for line in islice(source.head.values(), _LINES_TO_JUDGE)]
    if any("\t" in line for line in lines) or not any(" " in line for line in lines):
        return False
    return _mark(_first_pieces(source)) is not None


def open_lines(source: Source, options: ReadOptions) -> Reading:
    pieces = [] if source.by_line else _first_pieces(source)
    mark = _mark(pieces, is_expected=options.needs_tags or options.tag_column is not None)
    if mark is None:
        if options.needs_tags and pieces:
            raise InputError(
                f"{source.name}: these lines have no tags. Write each word as word/TAG."
            )
        return Reading(source, "lines", _read_lines(source))
    counts = sorted(piece[1:].count(mark) for piece in pieces if mark in piece[1:])
    count = counts[len(counts) // 5]  # More marks than most pieces have are the word's own.
    rows = [fields for piece in pieces if len(fields := piece.rsplit(mark, count)) > count]
    columns = list(zip(*rows))
    try:
        index = column_index(options.tag_column, (), "tag_column")
        if index is None:
            index = choose_tag_index(columns, (), options, 0, (), quoted(mark.join(rows[0])))
        elif not 0 < index <= count:
            raise InputError(
                f"the tags are in parts 2 to {count + 1} of each word. Set {setting('tag_column')} "
                "to one of these."
            )
    except InputError as error:
        raise source.error(1, str(error)) from None
    return Reading(source, "lines", _read_tagged(source, mark, count, index, options.tag_use))


def _read_lines(source: Source) -> Iterator[Sentence]:
    """Words between spaces or tabs. An empty line is an empty sentence."""
    for number, line in enumerate(source.lines(), 1):
        words = split_on_spaces(line.rstrip("\r\n"))
        check_limits(words, source.at(number))
        yield Sentence(words, [None] * len(words), number)


def _read_tagged(
    source: Source, mark: str, count: int, index: int | None, tag_use: TagUse
) -> Iterator[Sentence]:
    """The tags are the last `count` parts, so that a word may hold the mark."""
    for sentence in _read_lines(source):
        if not sentence.words:
            continue
        table = [piece.lstrip(BOM).rsplit(mark, count) for piece in sentence.words]
        for position, (piece, fields) in enumerate(zip(sentence.words, table)):
            if len(fields) > count and all(fields):
                continue
            if tag_use > TagUse.IGNORED:
                raise source.error(
                    sentence.line,
                    f"{quoted(piece)} is not written {mark.join(['word'] + ['TAG'] * count)}, as "
                    "the other words are. Add what it lacks, with _ for an unknown tag.",
                )
            table[position] = [piece, *[UNKNOWN_TAG] * count]
        tags = [UNKNOWN_TAG if index is None else fields[index] for fields in table]
        yield Sentence(
            [fields[0] for fields in table], known_tags(tags), sentence.line, fields=table
        )


def _first_pieces(source: Source) -> list[str]:
    lines = islice(source.head.values(), _LINES_TO_JUDGE)
    return [piece for line in lines for piece in split_on_spaces(line.rstrip("\r\n"))]


def _mark(pieces: list[str], is_expected: bool = False) -> str | None:
    """What joins most words to tags. Unless one `is_expected`, paths and units must not pass."""
    for mark in _MARKS:
        parts = [piece[1:].split(mark) for piece in pieces if mark in piece[1:-1]]
        if len(parts) <= _MOST * len(pieces):
            continue
        firsts, lasts = [each[1] for each in parts], [each[-1] for each in parts]
        are_tags = look_like_tags(firsts, _MOST) or look_like_tags(lasts, _MOST)
        if is_expected or are_tags or len(set(lasts)) < len(lasts) or len(parts) > 4:
            return mark
    return None
