"""What the reader of any format is told, and what it gives back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from at_allennlp.sentence import Sentence
from at_allennlp.splitting.rules.sentences import Word

if TYPE_CHECKING:
    from at_allennlp.formats.tables.layout import ColumnLayout

ColumnName = int | str | None  # a number from 1, a heading or a JSON key


class TagUse(IntEnum):
    """What becomes of a file's own tags, which decides what a fault in them does."""

    IGNORED = 0  # nothing
    SHOWN = 1  # a warning
    KEPT = 2  # an error, but the file may have no tags
    NEEDED = 3  # an error


class TextSplitter(Protocol):
    """A model's own way to split running text, in place of the rules."""

    def sentences(self, runs: Iterable[Word], split_at_lines: bool = False) -> Iterator[Sentence]:
        """`runs` are the stretches of text between spaces."""


@dataclass(frozen=True)
class ReadOptions:
    """The flags that say how to read a file.

    `stated` says that the user or the extension named the format. The `usual` columns are those
    of a model's training file, and count only where they fit this one.
    """

    word_column: ColumnName = None
    tag_column: ColumnName = None
    sentence_column: ColumnName = None
    label_names: Sequence[str] | None = None
    language: str = "xx"
    tag_use: TagUse = TagUse.NEEDED
    stated: bool = False
    usual_word_column: ColumnName = None
    usual_sentence_column: ColumnName = None
    splitter: TextSplitter | None = None
    split_at_lines: bool = False

    @property
    def needs_tags(self) -> bool:
        return self.tag_use is TagUse.NEEDED

    @property
    def keeps_tags(self) -> bool:
        return self.tag_use >= TagUse.KEPT


class Reading(NamedTuple):
    """A file whose format is settled, and the stream of its sentences."""

    format: str
    # With wordless ones that carry the lines between the sentences of CoNLL-U and columns.
    sentences: Iterator[Sentence]
    layout: "ColumnLayout | None" = None
    headings: Sequence[str] = ()  # the columns' names, if the file gives them
