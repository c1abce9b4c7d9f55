"""The facts that describe a candidate lemma, as ids packed into bytes.

Tagging describes several candidates for every unseen word, so all that can be is packed once.
"""

import math
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable

from at_allennlp.decoding.lemmas.rules import Ending, MarkEdit, Swap

# Of each candidate: its edits to prefix, suffix and marks, and their chance; how often the word had
# it, as spelled and in any case; how often the lemma was seen, and with what tag; and its case.
FACTS = 9

# Counts are told apart by powers of two, in this many levels.
_LEVELS = 8
# Where each kind of fact has its ids. Those of edits and tags follow, as the corpus has them.
_OTHER, _CASE, _SEEN, _SEEN_ANY_CASE, _KNOWN, _CHANCE, _NO_FACT = 0, 8, 24, 88, 152, 160, 172
UNGUESSED = _NO_FACT - 1


def _packed(*ids: int) -> bytes:
    return array("i", ids).tobytes()


def level(count: int) -> int:
    return min(count.bit_length(), _LEVELS - 1)


# By the word's level: the facts of "none of these".
NONE_OF_THESE = [_packed(_OTHER + own, *[_NO_FACT] * (FACTS - 1)) for own in range(_LEVELS)]
# By the word's case shape and the lemma's.
CASE = [[_packed(_CASE + 4 * word + lemma) for lemma in range(4)] for word in range(4)]
# By the word's level, and that of the word with this lemma; as spelled, and in any case.
SEEN, SEEN_ANY_CASE = (
    [[_packed(start + _LEVELS * word + pair) for pair in range(_LEVELS)] for word in range(_LEVELS)]
    for start in (_SEEN, _SEEN_ANY_CASE)
)
NEW_LEMMA = _packed(_KNOWN, _NO_FACT)


class FactIds:
    """Numbers a corpus's edits and tags. `size` is the number of facts in all."""

    def __init__(self, rules: Iterable[tuple[Swap, Ending]], tags: Iterable[str]) -> None:
        uses: Counter[Hashable] = Counter()
        for prefix, ending in rules:
            uses.update([("prefix", prefix), *ending])
        # An edit that one word alone uses would teach nothing about others.
        facts = [edit for edit, count in uses.items() if count > 1]
        facts += dict.fromkeys(tags)
        self._ids = {fact: index for index, fact in enumerate(facts, _NO_FACT + 1)}
        self.size = _NO_FACT + 1 + len(facts)
        # What each id stands for, in any corpus.
        self.meanings: list[Hashable] = [*range(_NO_FACT + 1), *facts]

    def of_affixes(self, prefix: Swap, suffix: Swap, likelihood: int) -> bytes:
        edits = ("prefix", prefix), suffix
        return _packed(*(self._ids.get(edit, _NO_FACT) for edit in edits), likelihood)

    def of_marks(self, edit: MarkEdit) -> bytes:
        return _packed(self._ids.get(edit, _NO_FACT))

    def of_lemma(self, times: int, commonest_tag: str) -> bytes:
        return _packed(_KNOWN + level(times), self._ids[commonest_tag]) if times else NEW_LEMMA


def likelihood(chance: float) -> int:
    """The id of a guess's chance."""
    return _CHANCE + int(-1.5 * math.log(chance))
