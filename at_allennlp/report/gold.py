"""Reading a tagged file of any format, to score a trained model on it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

from allennlp.models.archival import Archive

from at_allennlp.core.record import Column
from at_allennlp.data.readers import ColumnReader, TaggedTextReader
from at_allennlp.data.tagged_text import TaggedText
from at_allennlp.errors import InputError
from at_allennlp.formats.conllu import looks_like_conllu
from at_allennlp.formats.ptb import looks_like_ptb
from at_allennlp.formats.reading import BY_EXTENSION
from at_allennlp.formats.sentence import TAGS
from at_allennlp.formats.source import open_source
from at_allennlp.models.network import TorchNetwork, is_tagger
from at_allennlp.runtime.tagger import conllu_field

_BY_EXTENSION = {key: name for key, name in BY_EXTENSION.items() if name != "text"}


def read_gold(archive: Archive, source: Any, flags: Mapping[str, Any]) -> Optional[TaggedText]:
    """None for a model that is no tagger of ours, whose own reader then reads the file."""
    if not is_tagger(archive.model, archive.validation_dataset_reader):
        return None
    path, network = Path(source), TorchNetwork(archive.model, archive.validation_dataset_reader)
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


def _read_named(path: Path, reader: TaggedTextReader, columns: list[Column]) -> TaggedText:
    shared = [column for column in columns if column.name in reader.column_names]
    if not shared:
        names = ", ".join(column.name for column in columns)
        raise InputError(f"dataset_reader.columns has none of the model's columns: {names}.")
    return reader.read_text([path], shared)


def _read_as(path: Path, reader: TaggedTextReader, column: Column) -> TaggedText:
    """The file's one column of tags, under the name that the model has for it."""
    text = reader.read_text([path], [replace(column, name=TAGS)])
    if column.name == TAGS:
        return text
    sentences = [replace(each, columns={column.name: each.tags}) for each in text.sentences]
    return TaggedText(sentences, text.scheme, {column.name: text.scheme})


def _reader_for(path: Path, network: TorchNetwork, given: dict[str, Any]) -> TaggedTextReader:
    """The model's own reader for files like those it was trained on, and else one for this file."""
    reader = network.reader
    is_users_own = type(reader).__module__ != TaggedTextReader.__module__
    if not given and (is_users_own or path.is_dir()):
        return reader
    encoding = given.get("encoding", reader.encoding)
    own = reader.format or _BY_EXTENSION.get(f".{network.record.file_kind}", "columns")
    wanted = given.get("format") or _format_of(path, encoding, own, reader.format is not None)
    if wanted == own and not given:
        return reader
    settings: dict[str, Any] = {"format": wanted, "encoding": encoding}
    if wanted == own:
        settings |= {"word_column": reader.word_column, "tag_column": reader.tag_column}
    elif wanted == "conllu":
        settings["tag_column"] = conllu_field(network)
    if reader.columns and "tag_column" not in given:
        if wanted == own or (wanted == "columns" and isinstance(reader.columns, dict)):
            settings |= {"columns": reader.columns, "tag_column": None}
        elif wanted in ("conllu", "jsonl"):
            settings |= {"columns": reader.column_names, "tag_column": None}
    return ColumnReader(**settings | given)


def _format_of(path: Path, encoding: str, own: str, is_stated: bool) -> str:
    """By the extension, except that a reader with a stated format takes files of any name."""
    named = _BY_EXTENSION.get(path.suffix.lower())
    if not is_stated or (named and own != "columns"):
        return named or "columns"
    if own in ("conllu", "ptb") and path.is_file():
        with open_source(path, encoding) as source:
            fits = looks_like_conllu(source) if own == "conllu" else looks_like_ptb(source)
        return own if fits else "columns"
    return own
