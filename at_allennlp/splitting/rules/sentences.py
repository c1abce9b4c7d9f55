"""Where sentences end, by their punctuation."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from at_allennlp.splitting.rules.characters import Offsets
from at_allennlp.splitting.rulings import Rulings

# Text with no full stops is cut at a line end after this many words, and anywhere at twice that.
_LONG_SENTENCE_WORDS = 250
_MOST_OPEN_QUOTES = 8

# A sign is one grapheme cluster, so it may carry a joiner or a variation selector.
_STOP = regex.compile(r"(?=\p{Sentence_Terminal})\X")
_TERMINAL = regex.compile(r"(?=\p{Terminal_Punctuation})\X")
_QUOTE = regex.compile(r"(?=\p{Quotation_Mark})\X")
_TRAILING = regex.compile(r"(?=[\p{Terminal_Punctuation}\p{Pe}])\X")
_OPENING = regex.compile(r"\p{Line_Break=OP}")  # brackets, and ¿
_ELLIPSIS = regex.compile(r"\.{2,}|…")
_LINE_END = re.compile(r"\r{0,2}\n|\r")
_SPACE = re.compile(r"\s")


class Word(NamedTuple):
    """`attached` says that no space stands before it."""

    text: str
    attached: bool


def line_ends_before(text: str, offsets: Sequence[Offsets]) -> Counter[int]:
    """How many stand before each word, by its number."""
    return Counter(bisect_left(offsets, (end.start(), 0)) for end in _LINE_END.finditer(text))


def sentence_ends(
    text: str,
    offsets: Sequence[Offsets],
    rulings: Rulings | None = None,
    split_at_lines: bool = False,
) -> list[int]:
    """After how many words each sentence ends: at a blank line, by a ruling, or after a stop."""
    line_ends = line_ends_before(text, offsets)
    paragraphs = {number for number, count in line_ends.items() if count > 1 or split_at_lines}
    ends = _after_stops(text, offsets, paragraphs)
    word_ends = [end for _, end in offsets]
    for place, is_end in (rulings or Rulings(text)).sentences.items():
        count = bisect_right(word_ends, place)
        if count and word_ends[count - 1] == place:
            (ends.add if is_end else ends.discard)(count)
    return list(_with_long_ones_cut(sorted({*ends, *paragraphs, len(offsets)} - {0}), line_ends))


def _after_stops(text: str, offsets: Sequence[Offsets], paragraphs: set[int]) -> set[int]:
    """A stop ends a sentence, after the signs that close it."""

    def word_at(number: int) -> Word:
        if number == len(offsets):
            return Word("", attached=False)
        start, end = offsets[number]
        attached = number > 0 and not _SPACE.search(text, offsets[number - 1][1], start)
        return Word(text[start:end], attached)

    ends: set[int] = set()
    quotes = _Quotes()
    for number, (start, _) in enumerate(offsets):
        if number in paragraphs:
            quotes = _Quotes()
        if text[start].isalnum():
            continue
        word, following = word_at(number), word_at(number + 1)
        stops = _closes(word, following, quotes) and number in ends and number not in paragraphs
        if stops:
            ends.remove(number)
        if _TERMINAL.fullmatch(word.text):
            stops = bool(_STOP.match(word.text))  # After a comma, the sentence goes on.
        elif _ELLIPSIS.fullmatch(word.text) and not following.attached:
            stops |= following.text[:1].isupper() and following.text != "I"
        if stops and not _numbers_verse(word, following, word_at(min(number + 2, len(offsets)))):
            ends.add(number + 1)
    return ends


def _with_long_ones_cut(ends: list[int], line_ends: Counter[int]) -> Iterator[int]:
    start = 0
    for end in ends:
        for number in range(start + _LONG_SENTENCE_WORDS, end):
            if number - start >= _LONG_SENTENCE_WORDS * (1 if line_ends[number] else 2):
                yield (start := number)
        yield (start := end)


class _Quotes:
    """A paragraph's open quotations. A mark's shape says little: “ and » open or close."""

    def __init__(self) -> None:
        self._open: deque[str] = deque(maxlen=_MOST_OPEN_QUOTES)

    def closes(self, word: Word, following: Word) -> bool:
        """Take the next quotation mark, and say whether it ends a quotation."""
        mark = word.text[0]
        category = unicodedata.category(mark)
        leads = following.attached and not _TRAILING.fullmatch(following.text)
        has_partner = bool(self._open) and _are_pair(self._open[-1], mark)
        if category in ("Ps", "Pe"):
            closes = category == "Pe"
        elif word.attached != leads:
            closes = word.attached
        elif category == "Po" and not word.attached:
            closes = False  # To count straight quotes does harm, since one is often missing.
        else:  # There are spaces on both sides, as in French, or on neither, as in Chinese.
            closes = has_partner or category == "Pf"
        if not closes:
            self._open.append(mark)
        elif has_partner:
            self._open.pop()
        return closes


def _are_pair(opening: str, closing: str) -> bool:
    categories = unicodedata.category(opening), unicodedata.category(closing)
    if "Po" in categories:  # straight quotes
        return opening == closing
    if categories[1] == "Pi":  # It closes „ and », but neither a quote of its own kind nor 「.
        return categories[0] != "Pi" and unicodedata.east_asian_width(opening) != "W"
    return True


def _numbers_verse(stop: Word, word: Word, following: Word) -> bool:
    """Whether it is a number between two like stops, as in ॥१॥."""
    return word.text.isdigit() and stop.text == following.text and not stop.text.isascii()


def _closes(word: Word, following: Word, quotes: _Quotes) -> bool:
    """Whether a sign, if it came after a full stop, would still belong to that sentence."""
    if _QUOTE.fullmatch(word.text):
        return quotes.closes(word, following)
    category = unicodedata.category(word.text[0])
    if word.attached:
        return category[0] == "P" and not _OPENING.match(word.text)
    return category == "Pe" or bool(_STOP.fullmatch(word.text))
