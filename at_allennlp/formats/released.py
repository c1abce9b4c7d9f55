"""Functions of earlier releases, with their arguments. `moved.py` leads here; nothing else does."""

from collections.abc import Iterator
from typing import Any

from at_allennlp.formats.column_layout import ColumnLayout, layout_of
from at_allennlp.formats.headings import column_index
from at_allennlp.formats.options import ReadOptions, TagUse
from at_allennlp.formats.reading import read_source
from at_allennlp.formats.sentence import Sentence
from at_allennlp.formats.source import Source


def column_number(value: int | str | None, name: str) -> int | None:
    index = column_index(value, (), f"{name}_column")
    return None if index is None else index + 1


def find_layout(
    source: Source, word_column: int | None, tag_column: int | None, *, tagged: bool, **options: Any
) -> ColumnLayout:
    tag_use = TagUse.NEEDED if tagged else TagUse.IGNORED
    return layout_of(source, ReadOptions(word_column, tag_column, tag_use=tag_use, **options))


def read_jsonl(source: Source, language: str, tagged: bool) -> Iterator[Sentence]:
    return read_source(source, "jsonl", language=language, tagged=tagged).sentences
