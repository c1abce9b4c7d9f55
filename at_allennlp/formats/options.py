"""What the reader of any format is told, and what it gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.rows import ColumnLayout
from at_allennlp.sentence import TAGS, Sentence
from at_allennlp.splitting.splitter import TextSplitter

ColumnName = int | str | None  # a number from 1, a heading or a JSON key
# Fields, keys or headings by their names; or names of one's own, each with a number from 1.
# Written with |, which AllenNLP passes on as it is: its own unions turn an object into a list.
ColumnChoice = list[str] | dict[str, int] | None

COLUMN_SETTINGS = ("word_column", "tag_column", "sentence_column")
SETTINGS = ("format", *COLUMN_SETTINGS, "label_names", "columns", "encoding", "language", "scheme")


class TagUse(IntEnum):
    """What becomes of a file's own tags, which decides what a fault in them does."""

    UNWANTED = -1  # nothing, and a reader may save itself the time to read them
    IGNORED = 0  # nothing
    SHOWN = 1  # a warning
    KEPT = 2  # an error, but the file may have no tags
    NEEDED = 3  # an error


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. It starts with the `SETTINGS`, which a config or flags give."""

    format: str | None = None
    word_column: ColumnName = None
    tag_column: ColumnName = None
    sentence_column: ColumnName = None
    label_names: Sequence[str] | None = None
    columns: ColumnChoice = None
    encoding: str = "utf-8"
    language: str = "xx"
    scheme: str | dict[str, str | None] | None = None

    tag_use: TagUse = TagUse.NEEDED
    # A model's. Its columns count only where they fit this file.
    trained: "ReadOptions | None" = None
    splitter: TextSplitter | None = None
    split_at_lines: bool = False
    whole_texts: bool = False  # However long. Where tags are unwanted, each is a `Document`.
    by_line: bool = False  # Each sentence is answered before the next is sent.

    def settings(self) -> dict[str, Any]:
        """What an export stores."""
        return {name: getattr(self, name) for name in SETTINGS}

    @property
    def column_names(self) -> list[str]:
        """Numbered columns come in the file's order, since Jsonnet sorts an object's keys."""
        if isinstance(self.columns, dict):
            return sorted(self.columns, key=self.columns.__getitem__)
        return list(self.columns or [TAGS])

    @property
    def needs_tags(self) -> bool:
        return self.tag_use is TagUse.NEEDED

    @property
    def keeps_tags(self) -> bool:
        return self.tag_use >= TagUse.KEPT


@dataclass
class Reading:
    """A file whose format is settled, and the stream of its sentences."""

    source: Source
    format: str
    # With wordless ones that carry the lines between the sentences of CoNLL-U and columns.
    sentences: Iterator[Sentence]
    layout: ColumnLayout | None = None
    headings: Sequence[str] = ()  # the columns' names, if the file gives them
    tag_field: str = "upos"  # where CoNLL-U has the tags; sure once the first tag has been read
