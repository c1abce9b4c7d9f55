"""Reading quotes, apostrophes and dashes as a model's training corpus set them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Optional

import regex

from at_allennlp.core.spelling import LOOK_ALIKES, MARK

_STRAIGHT = '"'
_OPENING, _CLOSING = ("“", "„", "«", "``"), ("”", "»", "''")


def count_marks(words: Iterable[str]) -> dict[str, int]:
    return dict(Counter(MARK.findall(" ".join(words))))


class TrainedMarks:
    """Respells the words that training lacks, with the marks that it has.

    `counts` are from `count_marks`, and `has_seen` says whether training had a word.
    """

    def __init__(self, counts: Mapping[str, int], has_seen: Callable[[str], bool]) -> None:
        self._counts, self._has_seen = counts, has_seen
        usual = {mark: self._usual_for(mark, row) for row in LOOK_ALIKES for mark in row}
        self._usual = {mark: other for mark, other in usual.items() if other not in (None, mark)}
        self._unusual = re.compile("|".join(map(re.escape, self._usual)) or "(?!)")

    def respelled(self, sentence: Sequence[str]) -> Sequence[str]:
        if not self._unusual.search(" ".join(sentence)):
            return sentence
        words, is_open = [], False
        for word in sentence:
            if word == _STRAIGHT and word not in self._counts:  # The corpus tells the sides apart.
                word, is_open = (_CLOSING if is_open else _OPENING)[0], not is_open
            is_odd = self._unusual.search(word) and not self._has_seen(word)
            words.append(self._respelled_word(word) if is_odd else word)
        return words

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
