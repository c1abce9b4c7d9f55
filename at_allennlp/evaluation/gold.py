"""Reading a tagged file of any format, to score a trained model on it."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import TAG_FIELDS, looks_like_conllu
from at_allennlp.formats.file_reader import FileReader, Reader
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.ptb import looks_like_ptb
from at_allennlp.formats.reading import BY_EXTENSION, format_of
from at_allennlp.formats.source import codec_name, open_source
from at_allennlp.formats.tables.headings import is_name
from at_allennlp.formats.tagged_text import Column, TaggedText
from at_allennlp.runtime.tagger import Network, conllu_field
from at_allennlp.sentence import TAGS

logger = logging.getLogger(__name__)

_BY_EXTENSION = {key: name for key, name in BY_EXTENSION.items() if name != "text"}
_TABLES = {"columns", "csv"}
_HEADING_LINES = 100


def read_gold(network: Network, path: Path, flags: Mapping[str, Any]) -> TaggedText:
    given = {name: value for name, value in flags.items() if value is not None}
    reader, columns = _reader_for(path, network, given), network.record.columns
    if reader.columns:
        text = _read_named(path, reader, columns)
    else:
        named = (column for column in columns if column.name == given.get("tag_column"))
        text = _read_as(path, reader, next(named, columns[0]))
    if not any(text.values(column.name) for column in text.columns):
        raise InputError(
            f"{path}: no word has a tag (`_` means unknown), so there is nothing to score. Check "
            "--tag-column."
        )
    return text


def _read_named(path: Path, reader: Reader, columns: list[Column]) -> TaggedText:
    shared = [column for column in columns if column.name in reader.column_names]
    if not shared:
        names = ", ".join(column.name for column in columns)
        raise InputError(f"dataset_reader.columns has none of the model's columns: {names}.")
    return reader.read_text([path], shared)


def _read_as(path: Path, reader: Reader, column: Column) -> TaggedText:
    """The file's one column of tags, under the name that the model has for it."""
    text = reader.read_text([path], [replace(column, name=TAGS)])
    if column.name == TAGS:
        return text
    sentences = [replace(each, columns={column.name: each.tags}) for each in text.sentences]
    return TaggedText(sentences, text.scheme, {column.name: text.scheme})


def _reader_for(path: Path, network: Network, given: dict[str, Any]) -> Reader:
    """The model's own reader for files like those it was trained on, and else one for this file."""
    reader = network.reader
    if not given and (network.has_own_reader or path.is_dir()):
        return reader
    own = reader.format or _BY_EXTENSION.get(f".{network.record.file_kind}", "columns")
    encoding = given.get("encoding") or _usual_encoding(path, reader, own)
    wanted = given.get("format") or _format_of(path, encoding, own, reader.format is not None)
    # A file's first lines may say more than its extension, as those of the training file did.
    has_own_extension = path.suffix.lower() == f".{network.record.file_kind}"
    is_named_alike = has_own_extension and not (reader.format or "format" in given)
    has_own_names = _has_own_names(path, encoding, reader)
    if (wanted == own or is_named_alike) and has_own_names and not given:
        return reader
    is_like_own = has_own_names and (wanted == own or {wanted, own} == _TABLES or is_named_alike)
    settings: dict[str, Any] = {
        "format": wanted,
        "encoding": encoding,
        "language": reader.language,
        "label_names": reader.label_names,
    }
    if is_like_own:
        names = "word_column", "tag_column", "sentence_column"
        settings |= {name: getattr(reader, name) for name in names}
    elif wanted == "conllu":
        settings["tag_column"] = conllu_field(network)
    if reader.columns and "tag_column" not in given:
        if is_like_own or (wanted in _TABLES and isinstance(reader.columns, dict)):
            settings |= {"columns": reader.columns, "tag_column": None}
        elif wanted in ("conllu", "jsonl"):
            settings |= {"columns": reader.column_names, "tag_column": None}
    return FileReader(**settings | given)


def _usual_encoding(path: Path, reader: Reader, own: str) -> str:
    """The training file's, except that JSON is UTF-8."""
    if own != "jsonl" and _BY_EXTENSION.get(path.suffix.lower()) == "jsonl":
        return "utf-8"
    if codec_name(reader.encoding) != "utf-8":
        logger.warning(
            "%s is read as %s, as the training file was. If it is not, give --encoding.",
            path,
            reader.encoding,
        )
    return reader.encoding


def _has_own_names(path: Path, encoding: str, reader: Reader) -> bool:
    """Whether the file starts with the headings or keys by which training chose its columns."""
    chosen = reader.word_column, reader.tag_column, reader.sentence_column
    names = {str(name).casefold() for name in chosen if is_name(name)}.difference(TAG_FIELDS)
    if not names or not path.is_file():
        return True
    with open_source(path, encoding) as source:
        start = "".join(source.head()[:_HEADING_LINES]).casefold()
    return all(name in start or json.dumps(name) in start for name in names)


def _format_of(path: Path, encoding: str, own: str, is_stated: bool) -> str:
    """As the file declares, except that a reader with a stated format takes files of any name."""
    named = _BY_EXTENSION.get(path.suffix.lower())
    if named and (not is_stated or own != "columns"):
        return named
    if not path.is_file():  # A pipe can be read only once.
        return own if is_stated else "columns"
    with open_source(path, encoding) as source:
        fits = {"conllu": looks_like_conllu, "ptb": looks_like_ptb}.get(own)
        if is_stated and (fits is None or fits(source)):
            return own
        return format_of(source, None, ReadOptions())
