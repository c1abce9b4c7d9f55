"""Tagging regular CoNLL-U in place, thousands of lines at a time.

Most of a line stays as it is, and making strings of it all would take as long as the model does.
This module judges nothing: from the first stretch that is at all unusual, `conllu` reads the file.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple

import numpy
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view

from at_allennlp.formats.conllu import FORM, RANGE_OR_EMPTY_NODE, WIDTH
from at_allennlp.formats.sentence import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from at_allennlp.formats.source import Source

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _HYPHEN, _STOP = b'\t\n\r "#-.'
_DECLARATION = re.compile(rb"# ?(?i:global\.columns)")
_ID_BYTES = 8  # No row is shorter.
_ID_TEXT, _ID_NUMBER = f"S{_ID_BYTES}", f"<u{_ID_BYTES}"  # two views of the same bytes
_OWN_BYTES = numpy.array([256**size - 1 for size in range(_ID_BYTES + 1)], _ID_NUMBER)


class _Unusual(Exception):
    """A stretch needs the reader that can mend or explain it."""


class Stretch(NamedTuple):
    """Whole sentences, as their bytes in UTF-8 and as their words."""

    content: ndarray
    tabs: ndarray  # (words, 9): where each word's fields end
    lines: list[int]  # the number in the file of each sentence's first word
    words: list[str]  # end to end
    lengths: list[int]  # of the sentences
    line_count: int

    def retagged(self, fields: Mapping[int, Sequence[str]]) -> bytes:
        """With new values, which hold no tab, in some fields between the first and the last."""
        indices = sorted(fields)
        starts = self.tabs[:, [index - 1 for index in indices]].ravel() + 1
        stops = self.tabs[:, indices].ravel() + 1
        values = [""] * (len(starts) + 1)  # The last one stays empty, so that each ends in a tab.
        for place, index in enumerate(indices):
            values[place : -1 : len(indices)] = fields[index]
        new = _bytes_of("\t".join(values))
        sizes = numpy.diff(numpy.flatnonzero(new == _TAB), prepend=-1)
        growth = sizes - (stops - starts)
        new_stops = stops + growth.cumsum()
        result = numpy.empty(len(self.content) + growth.sum(), numpy.uint8)
        new_places = _places(new_stops - sizes, new_stops)
        result[new_places] = new
        kept = self.content[_all_but(_places(starts, stops), len(self.content))]
        result[_all_but(new_places, len(result))] = kept
        return result.tobytes()


def read_stretches(source: Source, lines: int, characters: int) -> Iterator[Stretch]:
    """Takes what `Source.peek` gives from the source's start, for as long as that is regular."""
    # The first is shorter, so that a second core has work sooner.
    sizes = chain([lines // 2], repeat(lines))
    while text := _whole_sentences(source.peek(next(sizes), characters)):
        try:
            stretch = _parsed(text, source.first_line)
        except _Unusual:
            return
        source.skip(stretch.line_count, len(text))
        yield stretch


def _whole_sentences(text: str) -> str:
    blank = "\n\r\n" if "\r" in text else "\n\n"
    start = text.rfind(blank)
    return text[: start + len(blank)] if start >= 0 else ""


def _expect(condition: object) -> None:
    if not condition:
        raise _Unusual


def _parsed(text: str, first_line: int) -> Stretch:
    _expect("\r" not in text or text.count("\r") == text.count("\r\n"))
    content = _bytes_of(text)
    field_ends = numpy.flatnonzero(content <= _LF)  # One search finds tabs and line ends.
    enders = content[field_ends]
    _expect(enders.min() >= _TAB)
    first_fields = numpy.append(0, numpy.flatnonzero(enders == _LF) + 1)  # of each line
    line_bounds = numpy.append(0, field_ends[first_fields[1:] - 1] + 1)
    openers = content[line_bounds[:-1]]
    _expect(not _declares_columns(content, line_bounds[:-1][openers == _HASH]))
    is_blank = (openers == _LF) | (openers == _CR)
    rows = numpy.flatnonzero(~is_blank & (openers != _HASH))
    _expect(len(rows) and (numpy.diff(first_fields)[rows] == WIDTH).all())

    ids = _ids(content, line_bounds[rows], field_ends[first_fields[rows]])
    is_word = ~_has_separator(ids)
    others = set(ids[~is_word].view(_ID_TEXT))
    _expect(all(RANGE_OR_EMPTY_NODE.fullmatch(str(each, "latin-1")) for each in others))
    rows = rows[is_word]
    firsts = numpy.flatnonzero(numpy.diff(is_blank.cumsum()[rows], prepend=-1))
    lengths = numpy.diff(firsts, append=len(rows))
    _expect(len(rows) and lengths.max() <= MAX_SENTENCE_WORDS)
    places = numpy.arange(len(rows)) - firsts.repeat(lengths)
    in_order = numpy.arange(1, lengths.max() + 1).astype(_ID_TEXT).view(_ID_NUMBER)
    _expect((ids[is_word] == in_order[places]).all())

    own_tabs = sliding_window_view(field_ends, WIDTH - 1)[first_fields[rows]]
    words = _words(content, own_tabs[:, FORM - 1] + 1, own_tabs[:, FORM])
    lines = (first_line + rows[firsts]).tolist()
    return Stretch(content, own_tabs, lines, words, lengths.tolist(), len(openers))


def _declares_columns(content: ndarray, comments: ndarray) -> bool:
    return any(map(partial(_DECLARATION.match, content.data), comments.tolist()))


def _ids(content: ndarray, starts: ndarray, stops: ndarray) -> ndarray:
    """Each one's bytes, padded with zeros, as one number."""
    sizes = stops - starts
    _expect(sizes.max() <= _ID_BYTES)
    return sliding_window_view(content, _ID_BYTES).view(_ID_NUMBER)[starts, 0] & _OWN_BYTES[sizes]


def _has_separator(ids: ndarray) -> ndarray:
    """As those of ranges and empty nodes do."""
    characters = ids.view(numpy.uint8)
    return ((characters == _HYPHEN) | (characters == _STOP)).view(_ID_NUMBER) != 0


def _words(content: ndarray, starts: ndarray, stops: ndarray) -> list[str]:
    sizes, firsts, lasts = stops - starts, content[starts], content[stops - 1]
    _expect(0 < sizes.min() and sizes.max() <= MAX_WORD_CHARACTERS)
    # A spreadsheet may have padded or quoted a word.
    is_quoted = (firsts == _QUOTE) & (lasts == _QUOTE) & (sizes > 2)
    _expect(not (is_quoted | (firsts == _SPACE) | (lasts == _SPACE)).any())
    return _text_of(content[_places(starts, stops + 1)]).split("\t")[:-1]


def _places(starts: ndarray, stops: ndarray) -> ndarray:
    """Every index within these spans."""
    sizes = stops - starts
    return numpy.arange(sizes.sum()) + (stops - sizes.cumsum()).repeat(sizes)


def _all_but(places: ndarray, size: int) -> ndarray:
    mask = numpy.ones(size, bool)
    mask[places] = False
    return mask


def _bytes_of(text: str) -> ndarray:
    return numpy.frombuffer(text.encode(errors="surrogatepass"), numpy.uint8)


def _text_of(content: ndarray) -> str:
    return content.tobytes().decode(errors="surrogatepass")
