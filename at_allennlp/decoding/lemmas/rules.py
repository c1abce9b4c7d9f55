"""Edits that turn a word into its lemma: for its beginning, its end, its accents and its case.

Kept apart, each edit serves many words. `Κανόνων` and `αγώνων` lose the same ending whatever
their accents, and an Arabic word loses the same article whatever vowels its lemma is given.
"""

import os
import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from at_allennlp.words.spelling import lower, title, upper

# For some letters, counted from the end, the marks that they get.
MarkEdit = tuple[tuple[int, str], ...]

_LAST_SPELLING_CLASS = 9  # Combining classes up to the virama's spell a word, and are no accents.
# A web or mail address, a path, a handle or a hashtag.
ADDRESS = re.compile(r"://|^www\.|^[@#]\w|\w@[\w-]+\.\w|\w\.[a-z]{2,}/|^([A-Z]:|\W*)[/\\]\w+[/\\]")
_NUMBER = re.compile(r"(?:^[-+−.])?\d+(?:[.,:/'’\s-]\d+)*")
_THOUSANDS = re.compile(r"\W?(?!0)\d{1,3}(\W)(?:\d{2,3}\1)*\d{3}(?:(?!\1)\W\d+)?")


class _BareLetters(dict[int, str]):
    """A table for `str.translate` that removes accents and vowel points."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFD", chr(code))
        kept = [part for part in parts if unicodedata.combining(part) <= _LAST_SPELLING_CLASS]
        self[code] = "".join(kept) if len(kept) < 2 else chr(code)
        return self[code]


_BARE = _BareLetters()


def bare(text: str) -> str:
    return text if text.isascii() else text.translate(_BARE)


def letters(text: str) -> Sequence[str]:
    """Each letter with its marks: one item for each character of `bare(text)`."""
    if len(bare(text)) == len(text):
        return text
    found: list[str] = []
    for character in text:
        if _BARE[ord(character)]:
            found.append(character)
        elif found:
            found[-1] += character
    return found


class Swap(NamedTuple):
    """What is taken from one end of a word, without its accents, and what is put there."""

    old: str
    new: str


KEEP = Swap("", "")


class Ending(NamedTuple):
    """A new end for a word, and the accents that then change."""

    swap: Swap
    marks: MarkEdit


class Rule(NamedTuple):
    """From a word to its lemma, both in lower case, around the longest stem that they share."""

    prefix: Swap
    ending: Ending

    @classmethod
    def between(cls, word: str, lemma: str) -> "Rule":
        source, target = bare(word), bare(lemma)
        if source.startswith(target):
            start, lemma_start, size = 0, 0, len(target)
        else:
            matcher = SequenceMatcher(None, source, target, autojunk=False)
            start, lemma_start, size = matcher.find_longest_match()
        spelled = letters(lemma)
        prefix = Swap(source[:start], "".join(spelled[:lemma_start]))
        suffix = Swap(source[start + size :], "".join(spelled[lemma_start + size :]))
        marks = mark_edit(swapped(letters(word), prefix, suffix), lemma)
        return cls(prefix, Ending(suffix, marks))


def swapped(word: Sequence[str], prefix: Swap, suffix: Swap) -> str:
    """`word` is the `letters` of a word that has the old prefix and suffix."""
    stem = word[len(prefix.old) : len(word) - len(suffix.old)]
    return prefix.new + (stem if isinstance(stem, str) else "".join(stem)) + suffix.new


@lru_cache(maxsize=1 << 14)
def mark_edit(text: str, lemma: str) -> MarkEdit:
    """From a text to a lemma with the same bare letters."""
    pairs = zip(reversed(letters(text)), reversed(letters(lemma)))
    return tuple(
        (place, unicodedata.normalize("NFD", new)[1:])
        for place, (old, new) in enumerate(pairs, 1)
        if old != new
    )


def with_marks(text: str, edit: MarkEdit) -> str:
    spelled = list(letters(text))
    for place, marks in edit:
        if place <= len(spelled):
            spelled[-place] = _BARE[ord(spelled[-place][0])] + marks
    return unicodedata.normalize("NFC", "".join(spelled))


def with_same_numbers(word: str, lemma: str) -> str | None:
    """The lemma, if the word's numbers keep their values. Marks of thousands go all or none."""
    numbers = _NUMBER.findall(word)
    if _NUMBER.findall(lemma)[: len(numbers)] == numbers:
        return lemma
    if grouped := _THOUSANDS.fullmatch(word):
        plain = word.replace(grouped[1], "")
        return plain if lemma.replace(grouped[1], "") == plain else None
    return None


def casings(word: str, lemma: str, dotted_i: bool) -> list[str]:
    """A lower-case lemma as it is, with a first capital, and with the word's own capitals."""
    titled = title(lemma, dotted_i or word[0] == "İ")
    if word[1:] == word[1:].lower():
        return [lemma, titled]
    if word.isupper():
        return [lemma, titled, upper(lemma, True) if dotted_i else lemma.upper()]
    shared = len(os.path.commonprefix([lower(word, dotted_i), lemma]))
    return [lemma, titled, word[:shared] + lemma[shared:]]


def case_shape(text: str) -> int:
    """0 for no capitals, 1 for the first letter alone, 2 for all, and 3 for any other mix."""
    if text == text.lower():
        return 0
    if text[1:] == text[1:].lower():
        return 1
    return 2 if text.isupper() else 3
