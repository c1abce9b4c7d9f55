"""Reading a tagged file of any format, to score a trained model on it."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Optional

from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import TAG_FIELDS
from at_allennlp.formats.options import COLUMN_SETTINGS, ReadOptions
from at_allennlp.formats.reading import (
    BY_EXTENSION,
    FORMATS,
    format_of,
    sentences_of,
    start_reading,
)
from at_allennlp.formats.source import Source, codec_name, extension_of, open_source
from at_allennlp.formats.tables.headings import is_name
from at_allennlp.formats.tagged_text import Column, TaggedText, read_tagged
from at_allennlp.runtime.tagger import Network, conllu_field
from at_allennlp.sentence import TAGS, Sentence
from at_allennlp.splitting.splitter import TextSplitter

logger = logging.getLogger(__name__)

_BY_EXTENSION = {key: name for key, name in BY_EXTENSION.items() if name != "text"}
_TABLES = {"columns", "csv"}
_HEADING_LINES = 100


def read_gold(network: Network, path: Path, flags: Mapping[str, Any]) -> TaggedText:
    given = {name: value for name, value in flags.items() if value is not None}
    trained, columns = network.read_options, network.record.columns
    if path.is_dir() and given:
        text = _read(path, ReadOptions(**given), columns)
    elif not given and (path.is_dir() or (network.has_own_reader and network.read_file)):
        text = _read(path, trained, columns, network.read_file)
    else:
        with open_source(path, given.get("encoding") or _usual_encoding(path, network)) as source:
            options = replace(_options_for(source, network, given), **given)
            sentences = sentences_of(start_reading(source, options), options)
            text = _read(path, options, columns, lambda _: sentences)
    if not any(text.values(column.name) for column in text.columns):
        raise InputError(
            f"{path}: no word has a tag (`_` means unknown), so there is nothing to score. Check "
            "--tag-column."
        )
    return text


def _read(
    path: Path,
    options: ReadOptions,
    columns: list[Column],
    own_reader: Optional[Callable[[Path], Iterable[Sentence]]] = None,
) -> TaggedText:
    """The model's `columns` that the file has. A file's only column gets the model's name."""
    if options.columns:
        shared = [column for column in columns if column.name in options.column_names]
        if not shared:
            names = ", ".join(column.name for column in columns)
            raise InputError(f"dataset_reader.columns has none of the model's columns: {names}.")
        return read_tagged([path], options, shared, own_reader)
    column = next((each for each in columns if each.name == options.tag_column), columns[0])
    text = read_tagged([path], options, [replace(column, name=TAGS)], own_reader)
    if column.name == TAGS:
        return text
    sentences = [replace(each, columns={column.name: each.tags}) for each in text.sentences]
    return TaggedText(sentences, text.scheme, {column.name: text.scheme})


def _options_for(source: Source, network: Network, given: Mapping[str, Any]) -> ReadOptions:
    """Training's choice of columns for a file like its own, and else what carries over."""
    trained = network.read_options
    format = given.get("format") or _format_of(source, network)
    rules = TextSplitter().knowing(network.has_seen)  # A labelled text is split as `tag` would.
    options = replace(trained, format=format, scheme=None, splitter=rules)
    if not _is_like_training(source, format, network):
        options = replace(options, word_column=None, tag_column=None, sentence_column=None)
        if format in ("conllu", "jsonl"):
            options = replace(options, columns=trained.columns and trained.column_names)
        elif format not in _TABLES or not isinstance(trained.columns, dict):
            options = replace(options, columns=None)
    if "tag_column" in given:
        return replace(options, columns=None)
    if format == "conllu" and not (
        options.columns or options.tag_column or _training_format(network) == format
    ):
        return replace(options, tag_column=conllu_field(network))
    return options


def _training_format(network: Network) -> str:
    """The training file's format, as far as its reader or its name says."""
    by_name = _BY_EXTENSION.get(f".{network.record.file_kind}", "columns")
    return network.read_options.format or by_name


def _format_of(source: Source, network: Network) -> str:
    """One that training stated holds for any file whose name and first lines allow it."""
    stated = network.read_options.format
    is_named_alike = source.extension == f".{network.record.file_kind}"
    name_allows = is_named_alike or source.extension not in _BY_EXTENSION
    if stated and name_allows and FORMATS[stated].resembles(source):
        return stated
    return format_of(source, ReadOptions())


def _is_like_training(source: Source, format: str, network: Network) -> bool:
    """Whether the file is of that kind, and has the headings or keys by which training chose."""
    trained, own = network.read_options, _training_format(network)
    # A file's first lines may say more than its extension, as those of the training file did.
    is_named_alike = not trained.format and source.extension == f".{network.record.file_kind}"
    if not (format == own or {format, own} == _TABLES or is_named_alike):
        return False
    if FORMATS[format].is_binary:
        return True
    chosen = (getattr(trained, name) for name in COLUMN_SETTINGS)
    names = {name.casefold() for name in chosen if is_name(name)}.difference(TAG_FIELDS)
    start = "".join(islice(source.head.values(), _HEADING_LINES)).casefold()
    return all(name in start or json.dumps(name) in start for name in names)


def _usual_encoding(path: Path, network: Network) -> str:
    """The training file's, except that JSON is UTF-8."""
    encoding = network.read_options.encoding
    if _training_format(network) != "jsonl" and _BY_EXTENSION.get(extension_of(path)) == "jsonl":
        return "utf-8"
    if codec_name(encoding) != "utf-8":
        logger.warning(
            "%s is read as %s, as the training file was. If it is not, give --encoding.",
            path,
            encoding,
        )
    return encoding
