"""How a multiword token becomes its words.

The token is cut into segments where its words stand in it as they are: `do|n't`. A segment that is
not yet its words is rewritten: `du` gives `de le`, and the first of `dá|me|lo` gives `da`.
"""

from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple, Optional

from at_allennlp.splitting.learnt.characters import characters_of, composed, folded
from at_allennlp.words.spelling import without_accents

_BETWEEN_WORDS = "\t"  # A word may hold a space.


class Rewrite(NamedTuple):
    """Replaces `old`, at a segment's end or else wherever it last stands, with `new`."""

    old: str
    new: str
    at_end: bool

    def stem_of(self, segment: str) -> Optional[str]:
        """What stands before `old`, folded. None if the rewrite does not fit."""
        text = folded(segment)
        fits = text.endswith(self.old) if self.at_end else self.old in text
        return text[: text.rindex(self.old)] if fits else None

    def apply(self, segment: str) -> list[str]:
        text, start = composed(segment), folded(segment).rindex(self.old)
        new = self.new
        if text.isupper() and len(text) > 1:
            new = new.upper()
        elif not start and text[0].isupper():
            new = new.capitalize()
        rewritten = text[:start] + new + text[start + len(self.old) :]
        return [word.strip() for word in rewritten.split(_BETWEEN_WORDS) if word.strip()]


Segment = tuple[str, Optional[Rewrite]]


def segments_of(form: str, words: Sequence[str]) -> list[Segment]:
    if len(words) == 1:
        return [(form, None)]
    front: list[Segment] = []
    back: list[Segment] = []
    while len(words) > 1:
        characters = characters_of(form)
        size = len(characters_of(words[0]))
        first, rest = "".join(characters[:size]), "".join(characters[size:])
        size = len(characters_of(words[-1]))
        start, last = "".join(characters[:-size]), "".join(characters[-size:])
        if folded(first) == folded(words[0]) and _begin_alike(rest, words[1]):
            front.append((first, None))
            form, words = rest, words[1:]
        elif folded(last) == folded(words[-1]) and _begin_alike(start, words[0]):
            back.insert(0, (last, None))
            form, words = start, words[:-1]
        else:
            break
    return [*front, (form, _rewrite(folded(form), folded(_BETWEEN_WORDS.join(words)))), *back]


def whole_rewrite(form: str, words: Sequence[str]) -> Rewrite:
    """For that one token."""
    return Rewrite(folded(form), folded(_BETWEEN_WORDS.join(words)), at_end=True)


def _begin_alike(segment: str, word: str) -> bool:
    """So that `des` is not cut into `de` and an `s` that has to become `les`."""
    return without_accents(folded(segment))[:1] == without_accents(folded(word))[:1]


def _rewrite(segment: str, words: str) -> Optional[Rewrite]:
    if segment == words:
        return None
    kept = len(commonprefix([segment, words]))
    old, new = segment[kept:], words[kept:]
    if old[1:] == new[1:] and without_accents(old[:1]) == new[:1] and old[:1] not in old[1:]:
        return Rewrite(old[0], new[0], at_end=False)
    return Rewrite(old, new, at_end=True)
