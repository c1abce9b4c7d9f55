"""Splitting a text into sentences and words: what the rules and a learnt splitter share."""

from bisect import bisect
from collections.abc import Callable, Iterator
from copy import copy
from itertools import accumulate, pairwise

import regex

from at_allennlp.sentence import Sentence
from at_allennlp.splitting.rules.characters import Offsets, whole_graphemes
from at_allennlp.splitting.rules.sentences import sentence_ends
from at_allennlp.splitting.rules.words import rules_for
from at_allennlp.splitting.rulings import Rulings
from at_allennlp.words.spelling import lower, with_plain_marks

_WORD = r"\p{L}[\p{L}\p{M}]{0,40}"
_BROKEN = regex.compile(
    rf"[-‐\xad](?<=(?P<earlier>-?)(?P<head>{_WORD}).)[ \t]*+\r*+\n[ \t]*+(?=(?P<tail>{_WORD}))"
)
_CONJUNCTIONS = frozenset("and or und oder bzw och og eller tai és".split())  # `pre- and post-war`
_LINK = regex.compile(r"[-'’]")
_COMPOUND = regex.compile(rf"[-'’](?<=(?P<head>{_WORD}).){_WORD}(?:[-'’]{_WORD}){{0,5}}")
_SHORT_WITH_STOP = regex.compile(r"\.(?<=\b(?P<word>\p{L}{1,5}).)(?=\s)")
_SHORTEST_PART = 3  # of a compound. Shorter ones are mostly syllables that happen to be words.


class TextSplitter:
    """Splits by a language's rules, and by a model's words if it is `knowing` them."""

    is_learnt = False
    _has_seen: Callable[[str], bool] | None = None

    def knowing(self, has_seen: Callable[[str], bool]) -> "TextSplitter":
        """A copy that can ask whether a model's training had a word."""
        splitter = copy(self)
        splitter._has_seen = has_seen
        return splitter

    def sentences(self, text: str, language: str, at_lines: bool = False) -> Iterator[Sentence]:
        """A word that a line's end broke is spelled as one, and its offsets span both halves."""
        broken = () if at_lines else _BROKEN.finditer(text)
        breaks = list(filter(None, map(self._cut_out, broken)))
        edges = [0, *(edge for each in breaks for edge in each), len(text)]
        kept = [text[start:end] for start, end in zip(edges[::2], edges[1::2])]
        joints = list(accumulate(map(len, kept[:-1])))
        shifts = list(accumulate((end - start for start, end in breaks), initial=0))

        def in_original(sentence: Sentence) -> Sentence:
            sentence.offsets = [
                (start + shifts[bisect(joints, start)], end + shifts[bisect(joints, end - 1)])
                for start, end in sentence.offsets or ()
            ]
            return sentence

        sentences = self._split("".join(kept), language, at_lines)
        return map(in_original, sentences) if breaks else sentences

    def _cut_out(self, broken: regex.Match) -> Offsets | None:
        """The line's end goes, and the hyphen too unless it is the word's own."""
        head, tail = broken["head"], broken["tail"]
        if broken[0][0] == "\xad" or self._knows(head + tail):
            return broken.span()
        if tail in _CONJUNCTIONS:
            return None
        are_words = all(len(part) >= _SHORTEST_PART and self._knows(part) for part in (head, tail))
        is_name = tail[0].isupper() != head.isupper()  # as `Jean-Luc` or `EU-wide`
        is_own = broken["earlier"] or is_name or are_words or self._knows(f"{head}-{tail}")
        return broken.start() + bool(is_own), broken.end()

    def _knows(self, word: str) -> bool:
        if self._has_seen is None:
            return False
        plain = word if word.isascii() else with_plain_marks(word)
        return any(map(self._has_seen, {word, plain, lower(plain)}))

    def _split(self, text: str, language: str, split_at_lines: bool) -> Iterator[Sentence]:
        rules = rules_for(language)
        rulings = Rulings(text, rules.common_words)
        trained = self._as_trained(text) if self._has_seen else {}
        edges = dict.fromkeys(rulings.abbreviations, False) | trained | rulings.words
        offsets = _recut(text, rules.words(text), edges)
        words = [text[start:end] for start, end in offsets]
        for start, end in pairwise([0, *sentence_ends(text, offsets, rulings, split_at_lines)]):
            yield Sentence(words[start:end], [None] * (end - start), offsets=offsets[start:end])

    def _as_trained(self, text: str) -> dict[int, bool]:
        """For places in words that hold a sign, whether training has a cut there."""
        edges: dict[int, bool] = {}
        for compound in _COMPOUND.finditer(text):
            edges |= self._edges_in(text, compound.start("head"), compound.end())
        for short in _SHORT_WITH_STOP.finditer(text):
            if self._knows(short["word"] + ".") and not self._knows(short["word"]):
                edges[short.start()] = False
        return edges

    def _edges_in(self, text: str, start: int, end: int) -> dict[int, bool]:
        """It stays whole, or loses an end that holds a link, such as `d'`, `n't` or `-il`."""

        def is_known(part: Offsets) -> bool:
            return self._knows(text[slice(*part)])

        links = [link.start() for link in _LINK.finditer(text, start, end)]
        if not links:
            return {}
        parts = [((start, links[0] + 1), (links[0] + 1, end))]
        cuts = [links[-1], end - 3] if start + 2 <= links[-1] == end - 2 else links[-1:]
        parts += [((cut, end), (start, cut)) for cut in cuts]
        known = [(clitic, rest) for clitic, rest in parts if is_known(clitic)]
        sure = [(clitic, rest) for clitic, rest in known if is_known(rest)]
        if is_known((start, end)) and not sure:
            return dict.fromkeys(range(start + 1, end), False)
        if not known:
            return {}
        (first, last), rest = (sure or known)[0]
        edges = dict.fromkeys(range(first + 1, last), False) | {max(first, rest[0]): True}
        return edges | self._edges_in(text, *rest)


def _recut(text: str, words: list[Offsets], edges: dict[int, bool]) -> list[Offsets]:
    """`edges` says whether words are to part at some places."""
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    inside = {place for place in edges if (place in starts) == (place in ends)}
    added = {place for place in inside if edges[place]}
    removed = inside - added
    recut = zip(sorted((starts | added) - removed), sorted((ends | added) - removed), strict=True)
    return list(whole_graphemes(text, recut))
