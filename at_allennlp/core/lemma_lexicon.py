"""The lemmas worth considering for a word, each described by a few facts for a model to weigh."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Optional

from at_allennlp.core.lemma_guesser import (
    LEAST_CHANCE,
    MOST_GUESSES,
    Chances,
    EndingGuesser,
    PrefixGuesser,
)
from at_allennlp.core.lemma_rules import (
    KEEP,
    Ending,
    Rule,
    Swap,
    bare,
    case_shape,
    casings,
    letters,
    lower,
    mark_edit,
    swapped,
    with_marks,
)

FACTS = 9  # of each candidate

# A word seen this often has only the lemmas that it was seen with.
_WELL_KNOWN = 5
_MOST_NEW_LEMMAS = 5
_LONGEST_WORD = 100  # Beyond this, a word is its own lemma.
_REMEMBERED_WORDS = 100_000
# If this share of entries give a lower-case word a lemma with capitals, new words may get one too.
_CAPITALIZED_SHARE = 0.005
# Counts are told apart by powers of two, in this many levels.
_LEVELS = 8

# Where each kind of fact has its ids. Those of edits and tags follow, as the corpus has them.
_OTHER, _CASE, _SEEN, _SEEN_ANY_CASE, _KNOWN, _CHANCE, _NO_FACT = 0, 8, 24, 88, 152, 160, 172
_UNGUESSED = _NO_FACT - 1

# How a candidate was reached: the ids of its edits to prefix, suffix and marks, and of its chance.
_Route = tuple[int, int, int, int]
_Guess = tuple[Swap, Ending, _Route]


class Candidates(NamedTuple):
    """`facts` has FACTS ids for "none of these", and then as many for each lemma."""

    lemmas: list[str]
    facts: bytes  # of C ints; empty if the one lemma is settled


class _KnownLemma(NamedTuple):
    times: int
    level: int
    tag: int  # the id of its commonest tag
    shape: int


def collect_entries(examples: Iterable[tuple[str, str, str]]) -> list[list[Any]]:
    """From each word's (word, lemma, tag): all that a `LemmaLexicon` needs, as plain data."""
    return [
        [word, lemma, tag, count, *Rule.between(lower(word), lower(lemma))]
        for (word, lemma, tag), count in Counter(examples).items()
        if max(len(word), len(lemma)) <= _LONGEST_WORD
    ]


def _level(count: int) -> int:
    return min(count.bit_length(), _LEVELS - 1)


class LemmaLexicon:
    """Offers a word the lemmas it was seen with, known lemmas that an edit reaches, and new ones.

    In training a word's own occurrence is left out of every count, so that a word seen once looks
    as an unseen one will, and the model learns how far to trust each fact. `size` is the number
    of facts, and `certainty` how often a settled lemma is right.
    """

    def __init__(self, entries: list[list[Any]]) -> None:
        self._by_word: dict[str, dict[str, int]] = defaultdict(dict)
        self._by_lower: dict[str, dict[str, int]] = defaultdict(dict)
        self._rule_of: dict[tuple[str, str], tuple[Swap, int]] = {}  # a prefix, an ending's number
        numbers = {Ending(KEEP, ()): 0}
        tags: dict[str, dict[str, int]] = defaultdict(dict)
        for word, lemma, tag, count, prefix, (suffix, marks) in entries:
            for seen in (self._by_word[word], self._by_lower[lower(word)]):
                seen[lemma] = seen.get(lemma, 0) + count
            tags[lemma][tag] = tags[lemma].get(tag, 0) + count
            number = numbers.setdefault(
                Ending(Swap(*suffix), tuple(map(tuple, marks))), len(numbers)
            )
            self._rule_of[lower(word), lemma] = Swap(*prefix), number
        self._endings = list(numbers)
        capitalized = sum(word.islower() and not lemma.islower() for word, lemma, *_ in entries)
        self._capitalizes = capitalized > _CAPITALIZED_SHARE * len(entries)

        uses: Counter[Hashable] = Counter()
        for prefix, number in self._rule_of.values():
            uses.update([("prefix", prefix), *self._endings[number]])
        # An edit that one word alone uses would teach nothing about others.
        facts = [edit for edit, count in uses.items() if count > 1]
        facts += dict.fromkeys(entry[2] for entry in entries)
        self._ids = {fact: index for index, fact in enumerate(facts, _NO_FACT + 1)}
        self.size = _NO_FACT + 1 + len(facts)
        self._ending_ids = [[self._ids.get(edit, _NO_FACT) for edit in e] for e in self._endings]

        self._known: dict[str, _KnownLemma] = {}
        self._spellings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for lemma, counts in tags.items():
            times, tag = sum(counts.values()), max(counts, key=counts.__getitem__)
            self._known[lemma] = _KnownLemma(
                times, _level(times), self._ids[tag], case_shape(lemma)
            )
            self._spellings[bare(lower(lemma))].append((lemma, lower(lemma)))

        rules = [(word, *rule) for (word, _), rule in self._rule_of.items()]
        self._prefixes = PrefixGuesser((word, prefix) for word, prefix, _ in rules)
        self._guesser = EndingGuesser(self._endings, ((word, end) for word, _, end in rules))
        self._guesses = {key: self._routed(each) for key, each in self._guesser.chances.items()}
        self.certainty = self._measure_certainty()
        self._remembered: dict[Optional[str], dict[str, Candidates]] = defaultdict(dict)

    def candidates(self, word: str, own_lemma: Optional[str] = None) -> Candidates:
        """`own_lemma` is the occurrence to leave out, if this is a training word."""
        remembered = self._remembered[own_lemma]
        found = remembered.get(word)
        if found is None:
            if len(remembered) > _REMEMBERED_WORDS:
                remembered.clear()
            found = remembered[word] = self._find(word, own_lemma)
        return found

    def _route(self, prefix: Swap, ending: int, chance: float = 0) -> _Route:
        suffix, marks = self._ending_ids[ending]
        likelihood = _CHANCE + int(-1.5 * math.log(chance)) if chance else _UNGUESSED
        return self._ids.get(("prefix", prefix), _NO_FACT), suffix, marks, likelihood

    def _routed(
        self, endings: Chances, prefixes: Sequence[tuple[Swap, float]] = ((KEEP, 1),)
    ) -> list[_Guess]:
        """The likeliest pairs of a prefix's edit and an ending's."""
        pairs = [(p * q, prefix, ending) for prefix, p in prefixes for ending, q in endings]
        pairs.sort(reverse=True)
        return [
            (prefix, self._endings[ending], self._route(prefix, ending, chance))
            for chance, prefix, ending in pairs[:MOST_GUESSES]
            if chance >= LEAST_CHANCE
        ]

    def _guess(self, lowered: str, left_out: Optional[str]) -> list[_Guess]:
        prefixes = self._prefixes.guess(bare(lowered))
        if left_out is not None:
            endings = self._guesser.without(lowered, self._rule_of[lowered, left_out][1])
            return self._routed(endings, prefixes) if prefixes else self._routed(endings)
        key = self._guesser.key_of(lowered)
        if prefixes:
            return self._routed(self._guesser.chances.get(key, []), prefixes)
        return self._guesses.get(key, [])

    def _find(self, word: str, own: Optional[str]) -> Candidates:
        lowered = lower(word)
        seen, any_case = self._by_word.get(word, {}), self._by_lower.get(lowered, {})
        if own in seen:
            seen, any_case = _less_one(seen, own), _less_one(any_case, own)
        else:
            own = None
        times = sum(seen.values())
        if times >= _WELL_KNOWN and len(seen) == 1:
            return Candidates(list(seen), b"")

        found: dict[str, _Route] = {}
        if times < _WELL_KNOWN and len(word) <= _LONGEST_WORD:
            guesses = self._guess(lowered, None if any_case else own)
            found = self._follow(guesses, word, lowered, own)
        for lemma in seen if times >= _WELL_KNOWN else any_case:
            if lemma not in found:
                found[lemma] = self._route(*self._rule_of[lowered, lemma])
        if times < _WELL_KNOWN:
            is_plain = word == lowered and (any_case or not self._capitalizes)
            for lemma in (word,) if is_plain else casings(word, lowered):
                if lemma not in found:
                    found[lemma] = found.get(lowered) or self._route(KEEP, 0)
        return Candidates(list(found), self._describe(found, word, seen, any_case, own))

    def _follow(
        self, guesses: list[_Guess], word: str, lowered: str, own: Optional[str]
    ) -> dict[str, _Route]:
        """The lemmas that the likeliest rules make, and known ones with any rule's letters."""
        spelled = letters(lowered)
        found: dict[str, _Route] = {}
        for rank, (prefix, (suffix, marks), route) in enumerate(guesses):
            if prefix.old and len(prefix.old) + len(suffix.old) > len(spelled):
                continue
            text = swapped(spelled, prefix, suffix)
            for lemma, target in self._spellings.get(bare(text), ()):
                if lemma not in found and (lemma != own or self._known[lemma].times > 1):
                    edit = () if text == target else mark_edit(text, target)
                    found[lemma] = route[0], route[1], self._ids.get(edit, _NO_FACT), route[3]
            if text and rank < _MOST_NEW_LEMMAS:
                text = with_marks(text, marks) if marks else text
                for lemma in (text,) if word == lowered else casings(word, text):
                    found.setdefault(lemma, route)
        return found

    def _describe(
        self,
        found: dict[str, _Route],
        word: str,
        seen: dict[str, int],
        any_case: dict[str, int],
        own: Optional[str],
    ) -> bytes:
        level, any_case_level = _level(sum(seen.values())), _level(sum(any_case.values()))
        case = _CASE + 4 * case_shape(word)
        unseen = _SEEN + _LEVELS * level, _SEEN_ANY_CASE + _LEVELS * any_case_level
        facts = [_OTHER + any_case_level] + [_NO_FACT] * (FACTS - 1)
        for lemma, route in found.items():
            facts += route
            if lemma in any_case:
                facts += unseen[0] + _level(seen.get(lemma, 0)), unseen[1] + _level(any_case[lemma])
            else:
                facts += unseen
            known = self._known.get(lemma)
            if known is None or (lemma == own and known.times == 1):
                facts += _KNOWN, _NO_FACT, case + case_shape(lemma)
            else:
                known_level = _level(known.times - 1) if lemma == own else known.level
                facts += _KNOWN + known_level, known.tag, case + known.shape
        return array("i", facts).tobytes()

    def _measure_certainty(self) -> float:
        """Leaves each training word out in turn."""
        right = wrong = 1
        for seen in self._by_word.values():
            counts = sorted(seen.values())
            if len(counts) == 1 and counts[0] > _WELL_KNOWN:
                right += counts[0]
            elif len(counts) == 2 and counts[0] == 1 and counts[1] >= _WELL_KNOWN:
                wrong += 1
        return right / (right + wrong)


def _less_one(counts: dict[str, int], key: Optional[str]) -> dict[str, int]:
    lessened = {lemma: count - (lemma == key) for lemma, count in counts.items()}
    return {lemma: count for lemma, count in lessened.items() if count}
