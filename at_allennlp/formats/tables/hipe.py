"""HIPE's tables of historical newspapers, where a flag in the last column ends a sentence."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.columns import Row, gather, read_rows
from at_allennlp.formats.tables.headings import index_of
from at_allennlp.formats.tables.layout import layout_of
from at_allennlp.formats.tables.rows import first_line

_WORDS, _TAGS, _FLAGS = "TOKEN", "NE-COARSE-LIT", "MISC"
_HEADINGS = re.compile(rf'"?{_WORDS}[" ]*[\t,;][" ]*{_TAGS}\b', re.IGNORECASE)
_SENTENCE_ENDS = {"EndOfSentence", "PySBDSegment"}  # The second is 2020's.


def is_hipe(source: Source) -> bool:
    return _HEADINGS.match(first_line(source)) is not None


def open_hipe(source: Source, options: ReadOptions) -> Reading:
    # A heading among the choices is what finds the row of headings.
    options = replace(options, word_column=_WORDS, tag_column=options.tag_column or _TAGS)
    layout = layout_of(source, options, is_csv=True)
    rows = read_rows(source, layout, options.keeps_tags, inner_comments=True)
    flag_index = index_of(_FLAGS, layout.headings)
    if flag_index is not None:
        rows = _ended_by_flags(rows, flag_index)
    return Reading("hipe", gather(rows, source, layout), layout, layout.headings)


def _ended_by_flags(rows: Iterable[Row], index: int) -> Iterator[Row]:
    for line, fields in rows:
        yield line, fields
        if fields and not _SENTENCE_ENDS.isdisjoint(fields[index].split("|")):
            yield "", []
