"""Reading quotes, apostrophes and dashes as a model's training corpus set them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle, filterfalse
from typing import Optional

import regex

from at_allennlp.words.spelling import LOOK_ALIKES, MARK

_STRAIGHT = '"'
_OPENING, _CLOSING = ("“", "„", "«", "``"), ("”", "»", "''")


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
