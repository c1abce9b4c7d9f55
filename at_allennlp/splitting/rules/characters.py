"""Invisible characters, normal forms and grapheme clusters, as Unicode defines them."""

import unicodedata
from collections.abc import Iterable, Sequence

import regex

Offsets = tuple[int, int]

_GRAPHEME = regex.compile(r"\X")
# A cluster, but for those that hold a space.
_SPACE_OR_GRAPHEME = regex.compile(r"\s|\p{GCB=Prepend}|\X")
# Any cluster of several characters has one of these, but for CRLF.
_JOINING = regex.compile(r"[^\p{GCB=Other}\p{GCB=Control}\p{GCB=LV}\p{GCB=LVT}\r\n]")
_INVISIBLE = regex.compile(r"(?V1)[\p{Default_Ignorable_Code_Point}--\p{L}]+")
_ZERO_WIDTH_SPACE = regex.compile(r"\p{Line_Break=ZW}")
_WORD_CHARACTER = regex.compile(r"[\p{L}\p{M}\p{N}]")


def blank_invisibles(text: str) -> str:
    """The text with a space for each invisible character that is not inside a word."""
    return text if text.isascii() else _INVISIBLE.sub(_blanked, text)


def visible(text: str) -> str:
    """The text without its spaces and invisible characters."""
    return "".join(_INVISIBLE.sub("", text).split())


def _blanked(run: regex.Match) -> str:
    """Soft hyphens and joiners belong to the word around them, but a zero-width space ends it."""
    is_inside_word = (
        run.start() > 0
        and _WORD_CHARACTER.match(run.string, run.start() - 1)
        and _WORD_CHARACTER.match(run.string, run.end())
        and not _ZERO_WIDTH_SPACE.search(run[0])
    )
    return run[0] if is_inside_word else " " * len(run[0])


def without_invisible_words(text: str, words: list[Offsets]) -> list[Offsets]:
    """A segmenter makes words of the invisible characters that stand between letters."""
    if not _INVISIBLE.search(text):
        return words
    return [(start, end) for start, end in words if not _INVISIBLE.fullmatch(text, start, end)]


def compose(text: str) -> tuple[str, Sequence[int]]:
    """The text in NFC, which spaCy's rules assume, and where its characters are in the original."""
    if unicodedata.is_normalized("NFC", text):
        return text, range(len(text) + 1)
    pieces, positions = [], []
    for cluster in _SPACE_OR_GRAPHEME.finditer(text):
        pieces.append(unicodedata.normalize("NFC", cluster[0]))
        positions += [cluster.start()] + [cluster.end()] * (len(pieces[-1]) - 1)  # A cut moves on.
    return "".join(pieces), [*positions, len(text)]


def whole_graphemes(text: str, words: Iterable[Offsets]) -> Iterable[Offsets]:
    """The words, each grown to hold whole grapheme clusters, at the cost of the next word.

    Unicode also joins a mark to a space before it, but no word takes in a space.
    """
    if text.isascii() or not _JOINING.search(text):
        return words
    grown = []
    taken = 0
    for start, end in words:
        if end <= taken:
            continue
        if start <= taken:
            start = taken
        elif not text[start - 1].isspace():
            start = _cluster_start(text, start, taken)
        if end < len(text) and not text[end].isspace():
            end = _cluster_end(text, start, end)
        grown.append((start, end))
        taken = end
    return grown


def _cluster_start(text: str, start: int, earliest: int) -> int:
    """A mark may hang on an invisible character, which is then part of the word."""
    while start > earliest and not text[start - 1].isspace():
        if not _GRAPHEME.fullmatch(text[start - 1 : start + 1]):
            break
        start -= 1
    return start


def _cluster_end(text: str, start: int, end: int) -> int:
    if not _JOINING.search(text, end - 1, end + 1):  # far quicker than to find the clusters
        return end
    cluster = next(each for each in _GRAPHEME.finditer(text, start) if each.end() >= end)
    return cluster.start() + len(cluster[0].split()[0])
