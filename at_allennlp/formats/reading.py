"""The table of formats, and reading sentences from a file of any of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError, setting
from at_allennlp.formats import named_columns
from at_allennlp.formats.conllu.lines import TAG_FIELDS, looks_like_conllu
from at_allennlp.formats.conllu.plus import is_conllu_plus, open_conllu
from at_allennlp.formats.documents import sentences_in
from at_allennlp.formats.json.jsonl import open_json
from at_allennlp.formats.json.records import is_json
from at_allennlp.formats.labels.by_number import name_of
from at_allennlp.formats.named_columns import ColumnChoice
from at_allennlp.formats.options import ColumnName, Reading, ReadOptions, TagUse
from at_allennlp.formats.passages import with_document_starts
from at_allennlp.formats.ptb import looks_like_ptb, read_ptb_source
from at_allennlp.formats.source import PathLike, Source, open_source
from at_allennlp.formats.tables.columns import read_columns
from at_allennlp.formats.tables.hipe import is_hipe, open_hipe
from at_allennlp.formats.tables.layout import layout_of, looks_like_columns
from at_allennlp.formats.tables.lines import has_tagged_lines, open_lines
from at_allennlp.formats.tables.rows import CSV_SEPARATORS
from at_allennlp.formats.tables.sentence_rows import has_sentence_rows, read_sentence_rows
from at_allennlp.formats.tables.webanno import is_webanno, open_webanno
from at_allennlp.formats.text import read_text
from at_allennlp.sentence import Sentence


@dataclass(frozen=True)
class FileFormat:
    """One row of the table of formats.

    `declares` tells whether a file's first lines say that it has this format. `settings` are those
    of `word_column` and `sentence_column` that it takes. `output` is what `tag` writes for it.
    """

    open: Callable[[Source, ReadOptions], Reading]
    output: str
    extensions: Sequence[str] = ()
    declares: Callable[[Source], bool] | None = None
    settings: Sequence[str] = ("word_column",)


def _open_columns(source: Source, options: ReadOptions, is_csv: bool = False) -> Reading:
    layout = layout_of(source, options, is_csv)
    format = "csv" if layout.separator in CSV_SEPARATORS else "columns"
    read = read_sentence_rows if has_sentence_rows(source, layout) else read_columns
    return Reading(format, read(source, layout, options.keeps_tags), layout, layout.headings)


def _open_text(source: Source, options: ReadOptions) -> Reading:
    if options.needs_tags:
        raise InputError(f"{source.name}: the format text has no tags. Name another format.")
    sentences = read_text(source, options.language, options.splitter, options.split_at_lines)
    return Reading("text", sentences)


def _open_ptb(source: Source, options: ReadOptions) -> Reading:
    return Reading("ptb", read_ptb_source(source))


_OF_TABLES = ("word_column", "sentence_column")
TABLE = {
    "conllu": FileFormat(open_conllu, "conllu", (".conllu", ".conllup"), is_conllu_plus),
    "columns": FileFormat(_open_columns, "columns", settings=_OF_TABLES),
    "csv": FileFormat(partial(_open_columns, is_csv=True), "columns", (".csv",), None, _OF_TABLES),
    "hipe": FileFormat(open_hipe, "columns", declares=is_hipe),
    "webanno": FileFormat(open_webanno, "columns", declares=is_webanno),
    "jsonl": FileFormat(open_json, "jsonl", (".jsonl", ".json", ".ndjson"), is_json),
    "lines": FileFormat(open_lines, "lines", declares=has_tagged_lines, settings=()),
    "text": FileFormat(_open_text, "conllu", (".txt",), settings=()),
    "ptb": FileFormat(_open_ptb, "conllu", (".mrg", ".pos"), settings=()),
}
FORMATS = tuple(TABLE)
BY_EXTENSION = {extension: name for name, row in TABLE.items() for extension in row.extensions}

_COLUMN_EXTENSIONS = (".tsv", ".csv", ".conll", ".iob", ".bio")
# These are column files too, so they keep their own rules when a user says `columns`.
_KINDS_OF_COLUMNS = ("conllu", "hipe", "webanno")


def read_sentences(
    path: PathLike,
    format: str | None = None,
    *,
    word_column: ColumnName = None,
    tag_column: ColumnName = None,
    encoding: str = "utf-8",
    language: str = "xx",
    tagged: bool = True,
    columns: ColumnChoice | None = None,
    sentence_column: ColumnName = None,
    label_names: Sequence[str] | None = None,
) -> Iterator[Sentence]:
    """Stream a file's sentences, with their tags as it spells them; `-` is standard input.

    A column is a number from 1 or a name. With `tagged` the file must have a place for tags, so
    that .txt means columns. Without it, the empty sentences of JSON lines and pre-tokenised lines
    are kept. `columns` reads several, in place of `tag_column`.
    """
    tag_use = TagUse.NEEDED if tagged else TagUse.IGNORED
    options = ReadOptions(
        None,
        word_column,
        tag_column,
        sentence_column,
        label_names,
        language=language,
        tag_use=tag_use,
    )
    with open_source(path, encoding) as source:
        if columns:
            reading = _read_named(source, format, options, columns)
        else:
            reading = open_reading(source, format, options)
        for sentence in reading.sentences:
            if sentence.words and tagged and not columns:
                yield from sentences_in(sentence)
            elif sentence.words or not (tagged or sentence.source_lines):
                yield sentence


def read_source(
    source: Source, format: str | None = None, *, tagged: bool = True, **options: Any
) -> Reading:
    """`open_reading`, with the fields of `ReadOptions` as arguments."""
    tag_use = TagUse.NEEDED if tagged else TagUse.IGNORED
    return open_reading(source, format, ReadOptions(tag_use=tag_use, **options))


def open_reading(source: Source, format: str | None, options: ReadOptions) -> Reading:
    """Settle the format, and start reading."""
    extension = Path(source.name).suffix.lower()
    stated = format is not None or extension.startswith(_COLUMN_EXTENSIONS)
    format = format_of(source, format, options)
    for name in _OF_TABLES:
        if getattr(options, name) is not None and name not in TABLE[format].settings:
            raise InputError(
                f"{source.name} is read as {format}, which has no choice of "
                f"{name.replace('_', ' ')}. Drop {setting(name)}."
            )
    reading = TABLE[format].open(source, replace(options, stated=stated))
    sentences = with_document_starts(reading.sentences, is_one=format == "text")
    return reading._replace(sentences=_finished(sentences, source, options))


def format_of(source: Source, stated: str | None, options: ReadOptions) -> str:
    """A flag decides, or else the extension, or else the first lines."""
    if stated is not None and stated not in TABLE:
        raise InputError(f"{stated!r} is not a format. Use one of {', '.join(FORMATS)}.")
    extension = Path(source.name).suffix.lower()
    named = stated or BY_EXTENSION.get(extension, "columns")
    if not stated and extension == ".pos" and not looks_like_ptb(source):
        named = "columns"
    is_open = named in ("columns", "csv") or (named == "text" and not stated)
    if not is_open:
        return named
    for name in _KINDS_OF_COLUMNS if stated else TABLE:
        if (declares := TABLE[name].declares) and declares(source):
            return name
    if stated:
        return "csv" if extension == ".csv" else stated
    if not options.word_column and looks_like_conllu(source):
        return "conllu"
    if named != "text":
        return named
    chooses_tags = options.tag_column not in (None, *TAG_FIELDS)
    if options.needs_tags or options.word_column or options.sentence_column or chooses_tags:
        return "columns"
    if not looks_like_columns(source):
        return "text"
    if options.keeps_tags:
        return "columns"
    raise source.error(
        1,
        ".txt means running text, but this file looks like columns of words and tags. Say which "
        "with --format columns or --format text.",
    )


def _finished(
    sentences: Iterator[Sentence], source: Source, options: ReadOptions
) -> Iterator[Sentence]:
    """With names for labels that are digits, and the file's counted warnings at its end."""
    names = options.label_names
    for sentence in sentences:
        if names and sentence.record is None:
            for position, tag in enumerate(sentence.tags):
                if tag and tag.removeprefix("-").isdecimal():
                    where = f"{source.at(sentence.line_of(position))}: the tag"
                    sentence.tags[position] = name_of(int(tag), names, where)
        yield sentence
    if options.tag_use is not TagUse.IGNORED:
        source.tally.report()


def _read_named(
    source: Source, format: str | None, options: ReadOptions, columns: ColumnChoice
) -> Reading:
    format = format_of(source, format, options)
    if format in ("conllu", "jsonl"):
        plain = open_reading(source, format, replace(options, tag_use=TagUse.IGNORED))
        if format == "conllu":
            named = named_columns.from_conllu(plain.sentences, source, columns, plain.headings)
        else:
            named = named_columns.from_jsonl(plain.sentences, source, columns, options.label_names)
        return plain._replace(sentences=named)
    if format not in ("columns", "csv", "hipe", "lines"):
        raise InputError(f"{source.name}: {format} has no named columns. Use `tag_column`.")
    last = max(columns.values()) if isinstance(columns, Mapping) else None
    tag_use = TagUse.NEEDED if last else TagUse.IGNORED
    plain = open_reading(source, format, replace(options, tag_column=last, tag_use=tag_use))
    indices = named_columns.indices_of(columns, plain.headings, source)
    word_index = plain.layout.word_index if plain.layout else 0
    if word_index in indices.values():
        raise InputError(
            f"{source.name}: column {word_index + 1} holds the words. Remove it from `columns`, "
            "or set `word_column`."
        )
    return plain._replace(sentences=named_columns.from_columns(plain.sentences, source, indices))
