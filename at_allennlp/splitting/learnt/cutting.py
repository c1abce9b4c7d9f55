"""What the splitter's labels mean: where sentences and tokens end, and a token's words.

A multiword token is cut into segments where its words stand in it as they are: `do|n't`. A segment
that is not yet its words is rewritten: `du` gives `de le`, and the first of `dá|me|lo` gives `da`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import Any, NamedTuple, Optional

import numpy

from at_allennlp.sentence import Multiword, Sentence
from at_allennlp.splitting.learnt.features import (
    NOTHING,
    PARAGRAPH,
    PICTURE,
    SPACE,
    Described,
    characters_of,
    composed,
    folded,
)
from at_allennlp.splitting.rules.characters import blank_invisibles
from at_allennlp.splitting.rulings import Rulings
from at_allennlp.words.packing import softmax
from at_allennlp.words.spelling import without_accents

# What a character ends. Each implies those before it.
ENDINGS = INSIDE, SEGMENT, TOKEN, SENTENCE = range(4)
# Text with no stops is cut when a sentence has this many.
_MOST_SEGMENTS = 500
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
    shared = len(commonprefix([segment, words]))
    old, new = segment[shared:], words[shared:]
    if old[1:] == new[1:] and without_accents(old[:1]) == new[:1] and old[:1] not in old[1:]:
        return Rewrite(old[0], new[0], at_end=False)
    return Rewrite(old, new, at_end=True)


class Cutter:
    """Decides within what the treebank allows.

    A character has a score for each ending, then for no rewrite, then for each rewrite. Each of the
    `rewrites` has the stems that it is for, or None if it is for any. `spaced_kinds` are the pairs
    of kinds of character that a space may part within a token. The `certain` rewrites are of whole
    tokens that training never left as one word.
    """

    def __init__(
        self, rewrites: Sequence[Any], spaced_kinds: Sequence[Any], certain: Sequence[Any]
    ) -> None:
        self._certain = {each[0]: Rewrite(*each) for each in certain}
        self._rewrites = [(Rewrite(*rewrite), stems) for rewrite, stems in rewrites]
        self._spaced_kinds = {tuple(pair) for pair in spaced_kinds}

    def sentences(
        self,
        text: str,
        characters: tuple[numpy.ndarray, numpy.ndarray],
        described: Described,
        find_scores: Callable[[], numpy.ndarray],
    ) -> Iterator[Sentence]:
        """`characters` are their starts and their ends in the text."""
        (starts, ends), scores = characters, find_scores()
        endings = self._endings(described, scores[:, : len(ENDINGS)])
        _overrule(endings, ends, Rulings(text))
        endings[described.gaps_after == PARAGRAPH] = SENTENCE
        lasts = endings.nonzero()[0]  # of the segments
        spans = list(zip(starts[numpy.append(0, lasts[:-1] + 1)].tolist(), ends[lasts].tolist()))
        segments = [text[start:end] for start, end in spans]
        spaced = numpy.flatnonzero((described.gaps_after != NOTHING) & (endings == INSIDE))
        for number in set(lasts.searchsorted(spaced).tolist()):
            segments[number] = " ".join(blank_invisibles(segments[number]).split())
        levels, rewrite_scores = endings[lasts], scores[lasts, len(ENDINGS) :]
        for start, end in pairwise([0, *(numpy.flatnonzero(levels == SENTENCE) + 1).tolist()]):
            levels[start + _MOST_SEGMENTS - 1 : end : _MOST_SEGMENTS] = SENTENCE
        # Most segments are a token of one word within a sentence, and need no closer look.
        is_special = (levels != TOKEN) | (numpy.roll(levels, 1) == SEGMENT)
        is_special |= rewrite_scores.argmax(1) > 0
        is_special |= [segment.lower() in self._certain for segment in segments]

        words: list[str] = []
        offsets: list[tuple[int, int]] = []
        multiwords: list[Multiword] = []
        done = 0
        for last in numpy.flatnonzero(is_special & (levels >= TOKEN)).tolist():
            first = last
            while first and levels[first - 1] == SEGMENT:
                first -= 1
            words += segments[done:first]
            offsets += spans[done:first]
            done, first_word = last + 1, len(words)
            for number in range(first, done):
                own = self._words(segments[number], rewrite_scores[number], is_token=first == last)
                words += own
                offsets += [spans[number]] * len(own)
            if len(words) > first_word + 1:
                multiwords.append(Multiword(first_word, len(words), "".join(segments[first:done])))
            if levels[last] == SENTENCE:
                yield Sentence(words, [None] * len(words), offsets=offsets, multiwords=multiwords)
                words, offsets, multiwords = [], [], []

    def _words(self, segment: str, scores: numpy.ndarray, is_token: bool) -> list[str]:
        words = (scores.argmax() and self._rewritten(segment, scores)) or [segment]
        if len(words) > 1 or not is_token:
            return words
        certain = self._certain.get(segment.lower())
        return certain.apply(segment) if certain else [segment]  # One word keeps its spelling.

    def _endings(self, described: Described, scores: numpy.ndarray) -> numpy.ndarray:
        chances = softmax(numpy.asfortranarray(scores))  # NumPy is slow along short rows.
        kinds, gaps = described.kinds, described.gaps_after
        next_kinds = numpy.roll(kinds, -1)
        may_go_on = gaps == NOTHING
        for left, right in self._spaced_kinds:
            may_go_on |= (gaps == SPACE) & (kinds == left) & (next_kinds == right)
        may_go_on &= (kinds != PICTURE) & (next_kinds != PICTURE)

        endings = numpy.where((chances[:, INSIDE] < 0.5) & (gaps == NOTHING), SEGMENT, INSIDE)
        ends_token = chances[:, TOKEN:].sum(1) > chances[:, :TOKEN].max(1)
        endings[ends_token | ~may_go_on] = TOKEN
        endings[chances[:, SENTENCE] > 0.5] = SENTENCE
        return endings

    def _rewritten(self, segment: str, scores: numpy.ndarray) -> Optional[list[str]]:
        """By the best rewrite that fits, unless to leave the segment scores higher."""
        for label in numpy.argsort(-scores).tolist():
            if not label:
                break
            rewrite, stems = self._rewrites[label - 1]
            stem = rewrite.stem_of(segment)
            if stem is not None and (stems is None or stem in stems):
                return rewrite.apply(segment)
        return None


def _overrule(endings: numpy.ndarray, ends: numpy.ndarray, rulings: Rulings) -> None:
    """`ends` are the characters' in the text. Some treebanks part an abbreviation and its stop."""

    def ending_at(places: Iterable[int]) -> numpy.ndarray:
        wanted = numpy.fromiter(places, int)
        found = ends.searchsorted(wanted).clip(max=len(ends) - 1)
        return found[ends[found] == wanted]

    stops = ending_at(place + 1 for place in rulings.abbreviations)
    endings[stops[endings[stops] == SENTENCE] - 1] = INSIDE
    cuts = ending_at(rulings.words)
    endings[cuts] = endings[cuts].clip(min=TOKEN)
    within = ending_at(place for place, is_end in rulings.sentences.items() if not is_end)
    endings[within] = endings[within].clip(max=TOKEN)
    endings[ending_at(place for place, is_end in rulings.sentences.items() if is_end)] = SENTENCE
