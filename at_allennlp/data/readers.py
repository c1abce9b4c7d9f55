"""Dataset readers: the one part of a config, beside the corpus, that differs between tasks."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import Any, Optional, Union

from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Field, Instance, Token, TokenIndexer
from allennlp.data.fields import TextField

from at_allennlp.data.fields import LabelIdsField, SentenceField, normalize
from at_allennlp.data.labels import Tags
from at_allennlp.formats.errors import InputError
from at_allennlp.formats.ptb import read_ptb
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.schemes import SCHEMES, count_ill_formed, recognize_scheme
from at_allennlp.formats.sentence import Sentence

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaggedText:
    """Sentences already read, and their span scheme if they have one."""

    sentences: list[Sentence]
    scheme: Optional[str]


class TaggedTextReader(DatasetReader):
    """`language` picks the tokeniser for raw text. `scheme` is recognised unless given, and
    "plain" means that tags are never spans. `token_indexers` adds the fields `tokens` and `tags`,
    for AllenNLP's own embedders and taggers.
    """

    word_column: Optional[int] = None
    tag_column: Union[int, str, None] = None

    def __init__(
        self,
        encoding: str = "utf-8",
        language: Optional[str] = None,
        scheme: Optional[str] = None,
        token_indexers: Optional[dict[str, TokenIndexer]] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if scheme not in (None, "plain", *SCHEMES):
            raise ConfigurationError(
                f"scheme is {scheme!r}; use null, 'plain' or one of {SCHEMES}."
            )
        self.encoding, self.language, self.scheme = encoding, language or "xx", scheme
        self.token_indexers = token_indexers

    def _read_file(self, path: Path) -> Iterable[Sentence]:
        raise NotImplementedError

    def read_text(self, paths: Sequence[Path]) -> TaggedText:
        # Only words and tags are kept: the source lines take several times their memory.
        sentences = [
            Sentence(list(map(intern, s.words)), [tag and intern(tag) for tag in s.tags], s.line)
            for path in paths
            for s in self._read_file(path)
        ]
        name = str(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")
        if not sentences:
            raise InputError(f"{name}: there is no sentence in it. Check the path.")
        scheme = self.scheme or recognize_scheme(sentence.tags for sentence in sentences)
        if scheme is None or scheme == "plain":
            return TaggedText(sentences, None)
        faults = [(s.line, n) for s in sentences if (n := count_ill_formed(s.tags, scheme))]
        if faults:
            logger.warning(
                "%s: %d spans are not well-formed %s, the first in the sentence at line %d. "
                "They are read as conlleval reads them.",
                *(name, sum(count for _, count in faults), scheme, faults[0][0]),
            )
        return TaggedText(sentences, scheme)

    def _read(self, source: Union[str, Path, TaggedText]) -> Iterator[Instance]:
        text = source if isinstance(source, TaggedText) else self.read_text([Path(source)])
        for sentence in text.sentences:
            yield self.text_to_instance(sentence.words, sentence.tags, text.scheme)

    def text_to_instance(
        self, words: Sequence[str], tags: Optional[Tags] = None, scheme: Optional[str] = None
    ) -> Instance:
        fields: dict[str, Field] = {"sentences": SentenceField(words, tags, scheme)}
        if self.token_indexers:
            fields["tokens"] = TextField([Token(normalize(word)) for word in words])
            if tags is not None:
                fields["tags"] = LabelIdsField(tags)
        return Instance(fields)

    def apply_token_indexers(self, instance: Instance) -> None:
        if self.token_indexers:
            instance["tokens"].token_indexers = self.token_indexers


@DatasetReader.register("conllu_tags")
class ConlluReader(TaggedTextReader):
    """CoNLL-U. `tag_column` is "upos" or "xpos"."""

    def __init__(self, tag_column: str = "upos", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tag_column = tag_column

    def _read_file(self, path: Path) -> Iterable[Sentence]:
        return read_sentences(path, "conllu", tag_column=self.tag_column, encoding=self.encoding)


@DatasetReader.register("column_tags")
class ColumnReader(TaggedTextReader):
    """A word a line, with columns counted from 1; or another `format`, by default by extension."""

    def __init__(
        self,
        word_column: Optional[int] = None,
        tag_column: Union[int, str, None] = None,
        format: Optional[str] = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.word_column, self.tag_column, self._format = word_column, tag_column, format

    def _read_file(self, path: Path) -> Iterable[Sentence]:
        return read_sentences(
            path,
            self._format,
            word_column=self.word_column,
            tag_column=self.tag_column,
            encoding=self.encoding,
        )


@DatasetReader.register("ptb_tags")
class PtbReader(TaggedTextReader):
    """Penn Treebank .pos or .mrg: a file, or a folder of them narrowed to `sections`."""

    def __init__(self, sections: Optional[str] = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._sections = sections

    def _read_file(self, path: Path) -> Iterable[Sentence]:
        return read_ptb(path, self._sections, self.encoding)
