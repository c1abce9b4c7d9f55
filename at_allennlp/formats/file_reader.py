"""Reading tagged files into memory, for training and for scoring."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Protocol

from at_allennlp.errors import InputError
from at_allennlp.formats.labels.file_labels import NO_PREFIX, PLAIN, FileLabels, warn_of_ill_formed
from at_allennlp.formats.labels.schemes import SCHEMES, recognize_scheme
from at_allennlp.formats.named_columns import column_names
from at_allennlp.formats.options import ColumnName
from at_allennlp.formats.ptb import read_ptb
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.tagged_text import Column, TaggedText, keep_file
from at_allennlp.sentence import TAGS, Sentence


class Reader(Protocol):
    """What a `FileReader` and the dataset readers have in common."""

    format: Optional[str]
    word_column: ColumnName
    tag_column: ColumnName
    sentence_column: ColumnName
    label_names: Optional[list[str]]
    columns: list[str] | dict[str, int] | None
    encoding: str
    language: str
    scheme: str | dict[str, Optional[str]] | None

    @property
    def column_names(self) -> list[str]: ...

    def read_text(
        self, paths: Sequence[Path], trained: Optional[Sequence[Column]] = None
    ) -> TaggedText: ...


@dataclass
class FileReader:
    """Reads as a dataset reader with these settings does, but without AllenNLP."""

    format: Optional[str] = None
    word_column: ColumnName = None
    tag_column: ColumnName = None
    sentence_column: ColumnName = None
    label_names: Optional[list[str]] = None
    columns: list[str] | dict[str, int] | None = None
    encoding: str = "utf-8"
    language: str = "xx"
    scheme: str | dict[str, Optional[str]] | None = None

    @property
    def column_names(self) -> list[str]:
        return column_names(self.columns) if self.columns else [TAGS]

    def read_text(
        self, paths: Sequence[Path], trained: Optional[Sequence[Column]] = None
    ) -> TaggedText:
        return read_tagged(self, self._read_file, paths, trained)

    def _read_file(self, path: Path) -> Iterable[Sentence]:
        if self.format == "ptb" and path.is_dir():
            return read_ptb(path, encoding=self.encoding)
        return read_file(self, path)


def read_file(reader: Reader, path: Path) -> Iterable[Sentence]:
    return read_sentences(
        path,
        reader.format,
        word_column=reader.word_column,
        tag_column=reader.tag_column,
        encoding=reader.encoding,
        language=reader.language,
        columns=reader.columns,
        sentence_column=reader.sentence_column,
        label_names=reader.label_names,
    )


def read_tagged(
    reader: Reader,
    sentences_of: Callable[[Path], Iterable[Sentence]],
    paths: Sequence[Path],
    trained: Optional[Sequence[Column]],
) -> TaggedText:
    """`trained` are the columns of a model that is to be scored on this text."""
    given = _given_schemes(reader)
    given |= {column.name: PLAIN for column in trained or () if column.scheme is None}
    required = {column.name: _scheme_setting(column) for column in trained or ()}
    required = {name: scheme or required.get(name) for name, scheme in given.items()}
    files = [keep_file(path, sentences_of(path), required) for path in paths]
    sentences = [sentence for kept, _ in files for sentence in kept]
    name = str(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")
    if not sentences:
        raise InputError(f"{name}: there is no sentence in it. Check the path.")
    schemes, spellings = dict.fromkeys(given), {}
    for key in files[0][1]:
        labels = [by_column[key] for _, by_column in files]
        schemes[key] = _common_scheme(name, sentences, key, labels, given[key])
        spellings[key] = max(labels, key=lambda each: each.counts.total()).spelling
    if not reader.columns:
        return TaggedText(sentences, schemes[TAGS], spellings=spellings)
    text = TaggedText(sentences, next(iter(schemes.values())), schemes, spellings)
    return text.with_only([column.name for column in trained]) if trained else text


def _given_schemes(reader: Reader) -> dict[str, Optional[str]]:
    if isinstance(reader.scheme, dict):
        return {name: reader.scheme.get(name) for name in reader.column_names}
    return dict.fromkeys(reader.column_names, reader.scheme)


def _scheme_setting(column: Column) -> Optional[str]:
    """What a trained model asks of the files that it is scored on."""
    return column.scheme if column.spelling.prefixes else NO_PREFIX


def _common_scheme(
    name: str,
    sentences: list[Sentence],
    column: str,
    files: list[FileLabels],
    given: Optional[str],
) -> Optional[str]:
    """One column's scheme over all the files, with a warning if spans break it."""
    with_spans = [labels for labels in files if labels.scheme]
    if not with_spans:
        return None
    for labels in files:
        if not labels.scheme:  # Alone, a file of nothing but O shows no scheme.
            labels.settle(with_spans[0].scheme)
    tags = [(sentence.line, sentence.columns[column]) for sentence in sentences]
    found = given if given in SCHEMES else recognize_scheme(each for _, each in tags)
    scheme = found or str(with_spans[0].scheme)
    warn_of_ill_formed(name, tags, scheme)
    return scheme
