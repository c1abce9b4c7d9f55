"""Where sentences end, by their punctuation."""

import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import regex

# Text with no full stops is cut at a line end after this many words, and anywhere at twice that.
_LONG_SENTENCE_WORDS = 250
_MOST_OPEN_QUOTES = 8

# A sign is one grapheme cluster, so it may carry a joiner or a variation selector.
_STOP = regex.compile(r"(?=\p{Sentence_Terminal})\X")
_TERMINAL = regex.compile(r"(?=\p{Terminal_Punctuation})\X")
_QUOTE = regex.compile(r"(?=\p{Quotation_Mark})\X")
_TRAILING = regex.compile(r"(?=[\p{Terminal_Punctuation}\p{Pe}])\X")
_OPENING = regex.compile(r"\p{Line_Break=OP}")  # brackets, and ¿


@dataclass(slots=True)
class Word:
    """A word of running text. `attached` says that no space stands before it."""

    text: str
    start: int
    end: int
    line: int
    attached: bool


def sentences_of(words: Iterable[Word]) -> Iterator[list[Word]]:
    """A sentence ends at a blank line, or after a stop and the signs that close it."""
    sentence: list[Word] = []
    quotes = _Quotes()
    stopped = False
    past_the_end = Word("", 0, 0, 0, attached=False)
    for word, following in pairwise(chain(words, [past_the_end])):
        line_ends = word.line - sentence[-1].line if sentence else 0
        if line_ends > 1:
            quotes = _Quotes()
        is_sign = not word.text[0].isalnum()
        closes = is_sign and _closes(word, following, quotes)
        if (
            line_ends > 1
            or (stopped and not closes and not _numbers_verse(sentence[-1], word, following))
            or len(sentence) >= _LONG_SENTENCE_WORDS * (1 if line_ends else 2)
        ):
            yield sentence
            sentence = []
            stopped = False
        sentence.append(word)
        if is_sign and _TERMINAL.fullmatch(word.text):
            stopped = bool(_STOP.match(word.text))  # After a comma, the sentence goes on.
    if sentence:
        yield sentence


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
