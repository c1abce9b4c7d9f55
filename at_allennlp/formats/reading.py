"""The table of formats, and reading sentences from a file of any of them."""

import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from at_allennlp.errors import InputError, setting
from at_allennlp.formats.conllu.lines import (
    TAG_FIELDS,
    is_conllu_plus,
    looks_like_conllu,
    open_conllu,
)
from at_allennlp.formats.json.corpora import (
    brat_files,
    brat_records,
    docbin_records,
    parquet_records,
)
from at_allennlp.formats.json.jsonl import open_json
from at_allennlp.formats.json.records import is_json
from at_allennlp.formats.labels.prefixes import name_of
from at_allennlp.formats.options import Reading, ReadOptions, TagUse
from at_allennlp.formats.passages import sentences_in, with_document_starts
from at_allennlp.formats.ptb import looks_like_ptb, open_ptb
from at_allennlp.formats.source import PathLike, Source, open_source
from at_allennlp.formats.tables.layout import looks_like_columns
from at_allennlp.formats.tables.lines import has_tagged_lines, open_lines
from at_allennlp.formats.tables.sentences import is_hipe, open_hipe, open_table, open_with_columns
from at_allennlp.formats.tables.sheets import open_sheet
from at_allennlp.formats.tables.texts import holds_texts, open_texts
from at_allennlp.formats.tables.webanno import is_webanno, open_webanno
from at_allennlp.formats.text import open_text
from at_allennlp.sentence import Sentence

_CHOICES = ("word_column", "sentence_column", "columns")
# Files that could pass for text or columns: by their first line, or their name.
_PUBTATOR = re.compile(r"[\w.-]+\|t\|")
_HALF_OF_A_PAIR = re.compile(r"\bseq\.(in|out)$")


@dataclass(frozen=True)
class FileFormat:
    """One row of the table of formats."""

    open: Callable[[Source, ReadOptions], Reading]
    output: str  # what `tag` writes for it
    extensions: Sequence[str] = ()
    choices: Sequence[str] = ()  # those of `_CHOICES` that it takes
    declares: Callable[[Source], bool] = lambda source: False  # by the file's first lines
    resembles: Callable[[Source], bool] = lambda source: True  # False if those rule it out
    is_kind_of_columns: bool = False  # It keeps its own rules when a user says `columns`.
    streams: bool = False  # It can be read without looking ahead.
    is_binary: bool = False  # Its extension wins over any format that is stated.


FORMATS = {
    "conllu": FileFormat(
        open_conllu,
        output="conllu",
        extensions=(".conllu", ".conllup"),
        choices=("word_column", "columns"),
        declares=is_conllu_plus,
        resembles=looks_like_conllu,
        is_kind_of_columns=True,
        streams=True,
    ),
    "columns": FileFormat(
        partial(open_with_columns, open_table), output="columns", choices=_CHOICES
    ),
    "csv": FileFormat(
        partial(open_with_columns, partial(open_table, is_csv=True)),
        output="csv",
        extensions=(".csv",),
        choices=_CHOICES,
    ),
    "hipe": FileFormat(
        partial(open_with_columns, open_hipe),
        output="columns",
        choices=("word_column", "columns"),
        declares=is_hipe,
        is_kind_of_columns=True,
    ),
    "webanno": FileFormat(
        open_webanno,
        output="columns",
        choices=("word_column",),
        declares=is_webanno,
        is_kind_of_columns=True,
    ),
    "jsonl": FileFormat(
        open_json,
        output="jsonl",
        extensions=(".jsonl", ".json", ".ndjson"),
        choices=("word_column", "columns"),
        declares=is_json,
        streams=True,
    ),
    "lines": FileFormat(
        partial(open_with_columns, open_lines),
        output="lines",
        choices=("columns",),
        declares=has_tagged_lines,
        streams=True,
    ),
    "text": FileFormat(open_text, output="conllu", extensions=(".txt",), streams=True),
    "texts": FileFormat(open_texts, output="jsonl", choices=("word_column",)),
    "ptb": FileFormat(
        open_ptb, output="conllu", extensions=(".mrg", ".pos"), resembles=looks_like_ptb
    ),
    "brat": FileFormat(
        partial(open_json, format="brat", read=brat_records), output="jsonl", extensions=(".ann",)
    ),
    "docbin": FileFormat(
        partial(open_json, format="docbin", read=docbin_records),
        output="jsonl",
        extensions=(".spacy",),
        choices=("columns",),
        is_binary=True,
    ),
    "parquet": FileFormat(
        partial(open_json, format="parquet", read=parquet_records),
        output="jsonl",
        extensions=(".parquet",),
        choices=("word_column", "columns"),
        is_binary=True,
    ),
    "xlsx": FileFormat(
        open_sheet,
        output="csv",
        extensions=(".xlsx", ".xlsm"),
        choices=_CHOICES,
        is_binary=True,
    ),
}
BY_EXTENSION = {extension: name for name, row in FORMATS.items() for extension in row.extensions}


def read_sentences(
    path: PathLike, format: str | None = None, *, tagged: bool = True, **settings: Any
) -> Iterator[Sentence]:
    """`read_file`, with the fields of `ReadOptions` as arguments."""
    tag_use = TagUse.NEEDED if tagged else TagUse.IGNORED
    return read_file(path, ReadOptions(format, tag_use=tag_use, **settings))


def read_file(path: PathLike, options: ReadOptions) -> Iterator[Sentence]:
    """Stream a file's sentences, with their tags as it spells them; `-` is standard input."""
    with open_reading(path, options) as reading:
        yield from sentences_of(reading, options)


def sentences_of(reading: Reading, options: ReadOptions) -> Iterator[Sentence]:
    """Where tags are needed, long texts are cut up and empty sentences are left out."""
    for sentence in reading.sentences:
        if sentence.words and options.needs_tags and not options.columns:
            yield from sentences_in(sentence)
        elif sentence.words or not (options.needs_tags or sentence.source_lines):
            yield sentence


@contextmanager
def open_reading(path: PathLike, options: ReadOptions) -> Iterator[Reading]:
    """For a command that needs the file's format or its lines, beside its sentences."""
    name = os.fspath(path)
    if os.path.isdir(name):
        format = "brat" if options.format != "ptb" and brat_files(name) else "ptb"
        yield start_reading(Source(io.BytesIO(), name), replace(options, format=format))
        return
    with open_source(path, options.encoding, options.by_line) as source:
        yield start_reading(source, options)


def start_reading(source: Source, options: ReadOptions) -> Reading:
    format = format_of(source, options)
    for name in _CHOICES:
        if getattr(options, name) is not None and name not in FORMATS[format].choices:
            remedy = "Use `tag_column`" if name == "columns" else f"Drop {setting(name)}"
            raise InputError(
                f"{source.name} is read as {format}, which has no choice of "
                f"{name.replace('_', ' ')}. {remedy}."
            )
    reading = FORMATS[format].open(source, options)
    sentences = with_document_starts(reading.sentences, is_one=format == "text")
    reading.sentences = _finished(sentences, reading.source, options)
    return reading


def format_of(source: Source, options: ReadOptions) -> str:
    """A flag decides, or else the extension, or else the first lines."""
    named = BY_EXTENSION.get(source.extension, "columns")
    if options.format and not FORMATS[named].is_binary:
        stated = _stated_format(source, options.format)
        return (
            "texts"
            if options.format == stated == "csv" and holds_texts(source, options)
            else stated
        )
    if source.extension == ".pos" and not looks_like_ptb(source):
        named = "columns"
    if named not in ("columns", "csv", "text"):
        return named
    _refuse_other_kinds(source, options)
    if declared := _declared_formats(source):
        return declared[0]
    if not options.word_column and looks_like_conllu(source):
        return "conllu"
    if named == "text":
        return _text_or_columns(source, options)
    return "texts" if holds_texts(source, options) else named


def _stated_format(source: Source, stated: str) -> str:
    if stated not in FORMATS:
        raise InputError(f"{stated!r} is not a format. Use one of {', '.join(FORMATS)}.")
    if stated not in ("columns", "csv"):
        return stated
    kinds = (name for name in _declared_formats(source) if FORMATS[name].is_kind_of_columns)
    return next(kinds, "csv" if source.extension == ".csv" else stated)


def _refuse_other_kinds(source: Source, options: ReadOptions) -> None:
    if source.first_line.startswith("%PDF-"):
        raise InputError(f"{source.name} is a PDF, which is a binary file. Export it as text.")
    if _PUBTATOR.match(source.first_line):
        raise source.error(1, "this is PubTator, which is not read. Convert it to brat or to JSON.")
    if options.tag_use > TagUse.IGNORED and _HALF_OF_A_PAIR.search(source.name):
        raise InputError(
            f"{source.name}: seq.in has the words and seq.out their tags. Join the two, with "
            "`paste seq.in seq.out > both.tsv`."
        )
    if options.needs_tags and os.path.isfile(brat := source.name.removesuffix(".txt") + ".ann"):
        raise InputError(f"{source.name} is the text of brat's {brat}. Give that, or its folder.")


def _declared_formats(source: Source) -> list[str]:
    return [name for name, row in FORMATS.items() if row.declares(source)]


def _text_or_columns(source: Source, options: ReadOptions) -> str:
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
    if options.tag_use > TagUse.IGNORED:
        source.warn_of_notes()
