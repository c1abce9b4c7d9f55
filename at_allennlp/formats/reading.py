"""Reading sentences from a file of any format."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from at_allennlp.errors import InputError
from at_allennlp.formats import named_columns
from at_allennlp.formats.column_layout import (
    ColumnLayout,
    column_number,
    find_layout,
    looks_like_columns,
)
from at_allennlp.formats.columns import read_columns
from at_allennlp.formats.conllu import read_conllu
from at_allennlp.formats.jsonl import read_jsonl
from at_allennlp.formats.named_columns import ColumnChoice
from at_allennlp.formats.ptb import looks_like_ptb, read_ptb_source
from at_allennlp.formats.sentence import Sentence
from at_allennlp.formats.source import PathLike, Source, open_source
from at_allennlp.formats.text import read_lines, read_text

FORMATS = ("conllu", "columns", "jsonl", "lines", "text", "ptb")

BY_EXTENSION = {
    ".conllu": "conllu",
    ".jsonl": "jsonl",
    ".txt": "text",
    ".mrg": "ptb",
    ".pos": "ptb",
}
_COLUMN_EXTENSIONS = (".tsv", ".conll", ".iob", ".bio")


class Reading(NamedTuple):
    """A file whose format is settled, and the stream of its sentences."""

    format: str
    # With wordless ones that carry the lines between the sentences of CoNLL-U and columns.
    sentences: Iterator[Sentence]
    layout: ColumnLayout | None = None


def read_sentences(
    path: PathLike,
    format: str | None = None,
    *,
    word_column: int | None = None,
    tag_column: int | str | None = None,
    encoding: str = "utf-8",
    language: str = "xx",
    tagged: bool = True,
    columns: ColumnChoice | None = None,
) -> Iterator[Sentence]:
    """Stream a file's sentences; `-` is standard input.

    Columns count from 1; CoNLL-U's tag column is "upos" or "xpos". With `tagged` the file must
    have a place for tags, so that .txt means columns. Without it, the empty sentences of JSON
    lines and pre-tokenised lines are kept. `columns` reads several, in place of `tag_column`.
    """
    with open_source(path, encoding) as source:
        if columns:
            reading = _read_named(source, format, word_column, columns)
        else:
            reading = read_source(
                source,
                format,
                word_column=word_column,
                tag_column=tag_column,
                language=language,
                tagged=tagged,
            )
        for sentence in reading.sentences:
            if sentence.words or not (tagged or sentence.source_lines):
                yield sentence


def read_source(
    source: Source,
    format: str | None = None,
    *,
    word_column: int | None = None,
    tag_column: int | str | None = None,
    language: str = "xx",
    tagged: bool = True,
    usual_word_column: int | None = None,
) -> Reading:
    """Settle the format, and start reading.

    `usual_word_column` is taken for a missing `word_column` if the file's layout fits it.
    """
    extension = Path(source.name).suffix.lower()
    stated = format is not None or extension.startswith(_COLUMN_EXTENSIONS)
    if format is None:
        format = _format_of(source, extension, tagged or bool(word_column))
    if format not in FORMATS:
        raise InputError(f"{format!r} is not a format. Use one of {', '.join(FORMATS)}.")
    if word_column is not None and format != "columns" and (format, word_column) != ("conllu", 2):
        raise InputError(
            f"{source.name} is read as {format}, which has no choice of word column. Drop "
            "--word-column (`word_column` in a config), or use --format columns."
        )
    if format == "conllu":
        return Reading(format, read_conllu(source, tag_column, tagged))
    if format == "jsonl":
        return Reading(format, read_jsonl(source, language, tagged))
    if format == "ptb":
        return Reading(format, read_ptb_source(source))
    if format == "columns":
        layout = find_layout(
            source,
            column_number(word_column, "word"),
            column_number(tag_column, "tag"),
            tagged=tagged,
            stated=stated,
            usual_word_column=usual_word_column,
        )
        return Reading(format, read_columns(source, layout, tagged), layout)
    if tagged:
        raise InputError(
            f"{source.name}: the format {format} has no tags. Use conllu, columns or jsonl."
        )
    return Reading(format, read_lines(source) if format == "lines" else read_text(source, language))


def _read_named(
    source: Source, format: str | None, word_column: int | None, columns: ColumnChoice
) -> Reading:
    format = format or _format_of(source, Path(source.name).suffix.lower(), has_columns=True)
    if format in ("conllu", "jsonl"):
        plain = read_source(source, format, word_column=word_column, tagged=False)
        add = named_columns.from_conllu if format == "conllu" else named_columns.from_jsonl
        return Reading(format, add(plain.sentences, source, columns))
    if format != "columns":
        raise InputError(f"{source.name}: {format} has no named columns. Use CoNLL-U or columns.")
    if not isinstance(columns, Mapping):
        raise InputError(
            f"{source.name} is a column file, so `columns` must give each name's number, as in "
            '{"pos": 2, "ner": 4}. If the file is CoNLL-U, name it *.conllu.'
        )
    last = max(columns.values())
    plain = read_source(source, format, word_column=word_column, tag_column=last)
    if plain.layout and plain.layout.word_index + 1 in columns.values():
        raise InputError(
            f"{source.name}: column {plain.layout.word_index + 1} holds the words. Remove it from "
            "`columns`, or set `word_column`."
        )
    return plain._replace(sentences=named_columns.from_columns(plain.sentences, source, columns))


def _format_of(source: Source, extension: str, has_columns: bool) -> str:
    format = BY_EXTENSION.get(extension, "columns")
    if (format == "text" and has_columns) or (extension == ".pos" and not looks_like_ptb(source)):
        return "columns"
    if format == "text" and looks_like_columns(source):
        raise source.error(
            1,
            ".txt means running text, but this file looks like columns of words and tags. Say "
            "which with --format columns, --format conllu or --format text.",
        )
    if format == "columns":
        for number, line in enumerate(source.head()[:1], 1):
            if line.lstrip().startswith(('{"', '[{"', '{ "')) and ":" in line:
                raise source.error(number, "this looks like JSON lines. Use --format jsonl.")
    return format
