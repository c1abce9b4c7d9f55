"""Dataset readers: the one part of a config, beside the corpus, that differs between tasks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional, Union

from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Instance, TokenIndexer

from at_allennlp.data.fields import as_instance
from at_allennlp.decoding.labels import Tags
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.formats.labels.file_labels import SCHEME_SETTINGS
from at_allennlp.formats.options import ColumnChoice, ReadOptions
from at_allennlp.formats.ptb import read_ptb
from at_allennlp.formats.reading import read_file
from at_allennlp.formats.tagged_text import Column, TaggedText, read_tagged
from at_allennlp.sentence import TAGS, Sentence

_RESERVED_NAMES = (TAGS, "tokens", "sentence")


class TaggedTextReader(DatasetReader):
    """The base of our readers.

    `language` picks the tokeniser for raw text. `scheme` is recognised unless given: "IO" means
    that labels with no prefix are spans, and "plain" that tags never are. With named columns it may
    be an object with an entry for each.
    `token_indexers` adds the fields `tokens` and `tags`, for AllenNLP's own embedders and taggers.
    """

    def __init__(
        self,
        encoding: str = "utf-8",
        language: Optional[str] = None,
        scheme: str | dict[str, Optional[str]] | None = None,
        token_indexers: Optional[dict[str, TokenIndexer]] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        for each in scheme.values() if isinstance(scheme, dict) else [scheme]:
            if each not in (None, *SCHEME_SETTINGS):
                raise ConfigurationError(
                    f"scheme is {each!r}; use null or one of {', '.join(SCHEME_SETTINGS)}."
                )
        self.options = ReadOptions(encoding=encoding, language=language or "xx", scheme=scheme)
        self.token_indexers = token_indexers
        # A reader that comes with a trained model holds files to that model's columns and schemes.
        folder = self.serialization_dir
        self.record = ModelRecord.read(Path(folder)) if folder else None

    def _read_file(self, path: Path) -> Iterable[Sentence]:
        return read_file(path, self.options)

    def _set_columns(self, columns: ColumnChoice, has_tag_column: bool) -> None:
        if columns is None:
            return
        self.options = replace(self.options, columns=columns)
        names = list(columns)
        if has_tag_column:
            raise ConfigurationError("The reader has both `columns` and `tag_column`; keep one.")
        if not names or len(set(names)) < len(names):
            raise ConfigurationError(f"columns is {columns}; name each column once.")
        for name in names:
            if not name.isidentifier() or name in _RESERVED_NAMES:
                raise ConfigurationError(
                    f"A column cannot be called {name!r}. Use letters, digits and _, as in `ner`, "
                    f"and none of {', '.join(_RESERVED_NAMES)}."
                )

    @property
    def column_names(self) -> list[str]:
        return self.options.column_names

    @property
    def encoding(self) -> str:
        return self.options.encoding

    def read_text(
        self, paths: Sequence[Path], trained: Optional[Sequence[Column]] = None
    ) -> TaggedText:
        """`trained` are the columns of a model that is to be scored on this text."""
        if isinstance(self.options.scheme, dict):
            for name in self.options.scheme.keys() - set(self.column_names):
                raise ConfigurationError(
                    f"scheme.{name} names no column. The reader has {', '.join(self.column_names)}."
                )
        for column in trained or ():
            if column.name not in self.column_names:
                raise ConfigurationError(
                    f"The model learns the column {column.name!r}, which this reader does not "
                    "read. Give it the same `columns` as the training reader."
                )
        return read_tagged(paths, self.options, trained, self._read_file)

    def _read(self, source: Union[str, Path, TaggedText]) -> Iterator[Instance]:
        if not isinstance(source, TaggedText):
            source = self.read_text([Path(source)], self.record.columns if self.record else None)
        has_tokens = bool(self.token_indexers)
        for sentence in source.sentences:
            if source.named:
                yield as_instance(sentence.words, sentence.columns, source.scheme, has_tokens)
            else:
                yield self.text_to_instance(sentence.words, sentence.tags, source.scheme)

    def text_to_instance(
        self, words: Sequence[str], tags: Optional[Tags] = None, scheme: Optional[str] = None
    ) -> Instance:
        columns = {} if tags is None else {self.column_names[0]: tags}
        return as_instance(words, columns, scheme, bool(self.token_indexers))

    def apply_token_indexers(self, instance: Instance) -> None:
        if self.token_indexers:
            instance["tokens"].token_indexers = self.token_indexers


@DatasetReader.register("conllu_tags")
class ConlluReader(TaggedTextReader):
    """CoNLL-U: the `tag_column` "upos" or "xpos", or `columns` of upos, xpos, feats and lemma."""

    def __init__(
        self, tag_column: int | str | None = "upos", columns: ColumnChoice = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.options = replace(self.options, format="conllu", tag_column=tag_column)
        self._set_columns(columns, has_tag_column=tag_column not in (None, "upos"))


@DatasetReader.register("column_tags")
class ColumnReader(TaggedTextReader):
    """A word a line, or another `format`, by default the one that the file declares.

    A column is a number from 1, a heading or a JSON key. `sentence_column` has a table's sentence
    ids. `columns`, such as {pos: 2, ner: 4}, reads several in place of `tag_column`. `label_names`
    says what the labels 0, 1, 2 and so on stand for.
    """

    def __init__(
        self,
        word_column: Union[int, str, None] = None,
        tag_column: Union[int, str, None] = None,
        format: Optional[str] = None,
        columns: ColumnChoice = None,
        sentence_column: Union[int, str, None] = None,
        label_names: Optional[list[str]] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.options = replace(
            self.options,
            format=format,
            word_column=word_column,
            tag_column=tag_column,
            sentence_column=sentence_column,
            label_names=label_names,
        )
        self._set_columns(columns, has_tag_column=tag_column is not None)


@DatasetReader.register("ptb_tags")
class PtbReader(TaggedTextReader):
    """Penn Treebank .pos or .mrg: a file, or a folder of them narrowed to `sections`."""

    def __init__(self, sections: Optional[str] = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.options = replace(self.options, format="ptb")
        self._sections = sections

    def _read_file(self, path: Path) -> Iterable[Sentence]:
        return read_ptb(path, self._sections, self.encoding)
