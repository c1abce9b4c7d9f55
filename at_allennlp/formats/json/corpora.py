"""Parquet, spaCy's DocBin, brat's files and data from Python, as the objects of a JSON file."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.json.records import Record
from at_allennlp.formats.labels.prefixes import name_of
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.source import PathLike, Source, open_source, through_library

_ROWS_AT_ONCE = 256
_TOKEN_ATTRIBUTES = {"upos": "pos_", "xpos": "tag_", "lemma": "lemma_", "feats": "morph"}
_BRAT_SPAN = re.compile(r"T\S*\s+(\S+) +(\d+ \d+(?:;\d+ \d+)*)(?:\s(.*))?")
_BRAT_OTHER = re.compile(r"[REAMN#*]\S*\s")
Data = PathLike | Iterable[Any]

_SHAPES = (
    "Give a path, (words, tags) pairs, or records such as {'tokens': [...], 'tags': [...]}: one "
    "split of a data set, or a table's to_dict('records')."
)


def parquet_records(source: Source, options: ReadOptions) -> Iterator[Record]:
    """Labels that are numbers get the names that Hugging Face stores, unless the user has some."""
    with through_library(source.name):
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(source.seekable_bytes())
        stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = {} if options.label_names else stored.get("info", {}).get("features", {})
        names = {key: found for key in features if (found := _label_names(features[key]))}
        rows = (row for batch in file.iter_batches(_ROWS_AT_ONCE) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            where = f"{source.name}, row {number}"
            for key in filter(row.get, names):
                row[key] = [n if n is None else name_of(n, names[key], where) for n in row[key]]
            yield number, where, row


def _label_names(feature: Any) -> list[str] | None:
    """Of a list of `ClassLabel`, in either way that `datasets` writes one."""
    item = feature[0] if isinstance(feature, list) else feature.get("feature")
    return item.get("names") if isinstance(item, dict) else None


def docbin_records(source: Source, options: ReadOptions) -> Iterator[Record]:
    """The `tags` are the entities, or in a file with none, the parts of speech."""
    with through_library(source.name):
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab

        docs = list(DocBin().from_bytes(source.stream.read()).get_docs(Vocab()))
    present = {"ner": any(doc.ents for doc in docs)}
    for key, attribute in _TOKEN_ATTRIBUTES.items():
        present[key] = any(str(getattr(token, attribute)) for doc in docs for token in doc)
    usual = next(filter(present.get, ("ner", "upos", "xpos")), "ner")
    keys = [key for key in present if present[key] or key == options.tag_column]
    for number, doc in enumerate(docs, 1):
        has_sentences = len(doc) and doc.has_annotation("SENT_START")
        for part in doc.sents if has_sentences else [doc[:]]:
            tokens = [token for token in part if token.text.strip()]
            starts = [token.idx - part.start_char for token in tokens]
            places = [{"start": i, "end": i + len(token)} for i, token in zip(starts, tokens)]
            values = {key: [_value(token, key) for token in tokens] for key in [*keys, usual]}
            record = {**values, "text": part.text, "tokens": places, "tags": values[usual]}
            if has_sentences and options.keeps_tags:  # As a text, a long one would be cut again.
                record["tokens"] = [token.text for token in tokens]
            yield number, f"{source.name}, document {number}", record


def _value(token: Any, key: str) -> str | None:
    if key == "ner":
        return f"{token.ent_iob_}-{token.ent_type_}".removesuffix("-") or None
    return str(getattr(token, _TOKEN_ATTRIBUTES[key])) or None


def brat_files(path: str) -> list[Path]:
    return sorted(Path(path).rglob("[!.]*.ann")) if os.path.isdir(path) else [Path(path)]


def brat_records(source: Source, options: ReadOptions) -> Iterator[Record]:
    """One for each .ann file, with the text of the .txt beside it."""
    for number, path in enumerate(brat_files(source.name), 1):
        if path.suffix.lower() != ".ann" or not path.with_suffix(".txt").is_file():
            raise InputError(f"{path}: brat needs a .ann file with its .txt beside it. Give both.")
        with open_source(path.with_suffix(".txt"), options.encoding) as document:
            text = "".join(document.blocks())
        with open_source(path, options.encoding) as annotations:
            spans = list(_brat_spans(annotations, source))
        # brat counts a byte-order mark, unless an editor added that later.
        if spans and not text.startswith(spans[0]["text"] or "", spans[0]["start"]):
            text = " " * len(document.bom) + text
        yield number, str(path), {"id": path.stem, "text": text, "label": spans}


def _brat_spans(annotations: Source, corpus: Source) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(annotations.lines(), 1):
        where, content = annotations.at(number), line.strip()
        if match := _BRAT_SPAN.fullmatch(content):
            pieces = [list(map(int, piece.split())) for piece in match[2].split(";")]
            # brat itself cuts a span at each line's end, and those pieces are joined again.
            if all(0 <= b[0] - a[1] <= 1 for a, b in zip(pieces, pieces[1:])):
                pieces = [[pieces[0][0], pieces[-1][1]]]
            if len(pieces) > 1:
                corpus.note(where, "Spans with gaps", "each piece is read as a span of its own.")
            for start, end in pieces:
                covered = match[3] if len(pieces) == 1 else None
                yield {"start": start, "end": end, "label": match[1], "text": covered}
        elif _BRAT_OTHER.match(content):
            corpus.note(where, "Such lines", "relations, events and attributes are not read.")
        elif content:
            raise InputError(
                f"{where}: {quoted(content)} is no line of brat's. A span is written as T1, a tab, "
                "PER 0 3, a tab and its text."
            )


@contextmanager
def as_file(data: Data, name: str) -> Iterator[Path]:
    """A path stands for itself. Errors within the block call the data `name`, and count from 1."""
    if isinstance(data, (str, os.PathLike)):
        yield Path(data).expanduser()
        return
    with TemporaryDirectory(prefix="at_allennlp_") as folder:
        path = Path(folder, f"{name}.jsonl")
        try:
            with path.open("w", encoding="utf-8") as file:
                file.writelines(_lines(data, name))
            yield path
        except InputError as error:
            message = str(error).replace(f"{path}, line", f"{name}, item")
            raise InputError(message.replace(str(path), name)) from None


def _lines(data: Iterable[Any], name: str) -> Iterator[str]:
    # A Hugging Face data set holds numbers for its labels, and knows their names.
    features = getattr(data, "features", None) or {}
    inner: dict[str, Any] = {
        key: getattr(feature, "feature", None) for key, feature in features.items()
    }
    label_names = {key: own.names for key, own in inner.items() if hasattr(own, "names")}
    for number, item in enumerate(data, 1):
        if isinstance(item, (tuple, list)) and len(item) == 2:
            item = {"tokens": item[0], "tags": item[1]}
        if not isinstance(item, Mapping):
            raise InputError(f"{name}, item {number}: this is no pair and no record. {_SHAPES}")
        record = dict(item)
        for key, names in label_names.items():
            if record.get(key) is not None:
                record[key] = [names[n] if n >= 0 else None for n in record[key]]
        yield json.dumps(record, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    """Arrays become lists. Other objects, such as dates, can be neither words nor tags."""
    return value.tolist() if hasattr(value, "tolist") else {"type": type(value).__name__}
