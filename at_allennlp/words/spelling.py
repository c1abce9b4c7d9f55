"""The other ways in which people write a word, in any script."""

import random
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle, filterfalse
from typing import Optional

import regex

_GRAPHEME = regex.compile(r"\X")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\p{Mn}*)\u0301")
# In these scripts writers leave marks out. In the others, marks are vowels or parts of a letter.
_OPTIONAL_MARKS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}\p{Syriac}])\p{Mn}+"
)
# Unicode does not decompose letters with a stroke, but their names say what they are made of.
_LETTER_WITH = regex.compile(r"LATIN (SMALL|CAPITAL) LETTER (?:DOTLESS )?([A-Z])(?: WITH .*)?")
LOOK_ALIKES = (
    ("'", "’", "ʼ", "‘"),
    ('"', "“", "”", "„", "«", "»", "``", "''"),
    ("-", "‐", "‑", "–", "—", "--"),
    ("...", "…"),
    *zip(",!?:;()", "，！？：；（）"),
)
_VARIANTS = {mark: [other for other in row if other != mark] for row in LOOK_ALIKES for mark in row}
_PLAIN = {mark: row[0] for row in LOOK_ALIKES for mark in row}
MARK = regex.compile(r"\L<marks>", marks=list(_VARIANTS))
# What only a typesetter chose: soft hyphens and word joiners; ligatures and Arabic letters' shapes.
_TYPESET = re.compile("[\xad\u2060]|([\u0132\u0133\ufb00-\ufb17\ufb50-\ufc5d\ufe80-\ufefc])")
_FEWEST_TYPO_LETTERS = 3  # A slip in a shorter word makes another word, with another label.
_STRAIGHT = '"'
_OPENING, _CLOSING = ("“", "„", "«", "``"), ("”", "»", "''")


def normalize(word: str) -> str:
    """The spelling that models see, the same however its accents and ligatures are encoded."""
    if not word.isascii():
        plain = _TYPESET.sub(lambda found: unicodedata.normalize("NFKC", found[1] or ""), word)
        word = _composed(plain or word)
    # AllenNLP's vocabulary files read both of these back as line ends.
    return word.replace("\r", "\n").replace("@@NEWLINE@@", "\n")


def normalize_all(words: Sequence[str]) -> list[str]:
    """Most text is normal already, which one look at the whole shows."""
    text = " ".join(words)
    return list(words if normalize(text) == text else map(normalize, words))


def upper(word: str, dotted_i: bool = False) -> str:
    """`dotted_i` is for Turkish and its kin, where the capital of i is İ, and that of ı is I."""
    capitals = (word.replace("i", "İ") if dotted_i else word).upper()
    if capitals.isascii():
        return capitals
    # Greek capitals drop the accent.
    return _composed(_GREEK_ACCENT.sub("", unicodedata.normalize("NFD", capitals)))


def lower(word: str, dotted_i: bool = False) -> str:
    return (word.replace("I", "ı") if dotted_i else word).replace("İ", "i").lower()


def title(word: str, dotted_i: bool = False) -> str:
    """The word with a capital first letter, and the rest as it was."""
    first = word[:1].replace("i", "İ") if dotted_i else word[:1]
    return first.title() + word[1:]


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word))
    return "".join(map(_without_stroke, _composed(bare)))


def with_typo(word: str, neighbours: Sequence[str]) -> str:
    """One letter dropped, doubled, swapped with the next, or replaced by one of `neighbours`'."""
    letters = _GRAPHEME.findall(word)
    places = [place for place, letter in enumerate(letters) if letter[0].isalpha()]
    if len(places) < _FEWEST_TYPO_LETTERS:
        return word
    place = random.choice(places)
    stray = random.choice(_GRAPHEME.findall(random.choice(neighbours)))
    before, letter, after = letters[:place], letters[place], letters[place + 1 :]
    slips = [after, [letter, letter, *after]]
    if place + 1 in places:
        slips.append([after[0], letter, *after[1:]])
    if stray[0].isalpha():
        slips.append([stray, *after])
    return "".join(before + random.choice(slips))


def with_other_marks(word: str) -> str:
    """Its quotes, apostrophes, dashes and the like, as another typesetter would have them."""
    return MARK.sub(lambda mark: random.choice(_VARIANTS[mark[0]]), word)


def with_plain_marks(text: str) -> str:
    """Its quotes, apostrophes, dashes and the like, as a typewriter has them."""
    return MARK.sub(lambda mark: _PLAIN[mark[0]], text)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _without_stroke(letter: str) -> str:
    name = _LETTER_WITH.fullmatch(unicodedata.name(letter, ""))
    if name is None:
        return letter
    return name[2].lower() if name[1] == "SMALL" else name[2]


def count_marks(words: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(MARK.findall(" ".join(words))).items()))


class TrainedMarks:
    """Respells the words that training lacks, with the marks that it has.

    `counts` are from `count_marks`, and `has_seen` says whether training had a word.
    """

    def __init__(self, counts: Mapping[str, int], has_seen: Callable[[str], bool]) -> None:
        self._counts, self._has_seen = counts, has_seen
        usual = {mark: self._usual_for(mark, row) for row in LOOK_ALIKES for mark in row}
        self._usual = {mark: other for mark, other in usual.items() if other not in (None, mark)}
        self._unusual = re.compile("|".join(map(re.escape, self._usual)) or "(?!)")
        self._tells_sides = _STRAIGHT in self._usual and _STRAIGHT not in counts

    def respelled(self, sentence: Sequence[str]) -> Sequence[str]:
        if not self._unusual.search(" ".join(sentence)):
            return sentence
        if self._tells_sides:  # Straight quotes take turns at opening and closing.
            quotes = cycle([_OPENING[0], _CLOSING[0]])
            sentence = [next(quotes) if word == _STRAIGHT else word for word in sentence]
        odd = filterfalse(self._has_seen, filter(self._unusual.search, sentence))
        respelled = {word: self._respelled_word(word) for word in odd}
        return [respelled.get(word, word) for word in sentence]

    def _respelled_word(self, word: str) -> str:
        def usual(mark: regex.Match) -> str:
            return self._usual.get(mark[0]) or mark[0]

        if self._has_seen(commonest := MARK.sub(usual, word)):
            return commonest
        return MARK.sub(lambda mark: mark[0] if mark[0] in self._counts else usual(mark), word)

    def _usual_for(self, mark: str, row: Sequence[str]) -> Optional[str]:
        """The commonest in its row; for a quote, on its own side if training has any there."""
        side = next(((*side, _STRAIGHT) for side in (_OPENING, _CLOSING) if mark in side), row)
        seen = [m for m in side if m in self._counts] or [m for m in row if m in self._counts]
        return max(seen, key=self._counts.__getitem__, default=None)
