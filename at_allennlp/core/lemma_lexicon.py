"""The lemmas worth considering for a word, each described by a few facts for a model to weigh."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, Optional

from at_allennlp.core.lemma_guesser import LemmaGuesser, Rule
from at_allennlp.core.lemma_rules import (
    AffixEdit,
    bare,
    case_shape,
    casings,
    letters,
    lower,
    mark_edit,
    with_marks,
)

FACTS = 8  # of each candidate

# A word seen this often has only the lemmas that it was seen with.
_WELL_KNOWN = 5
_MOST_NEW_LEMMAS = 4
_LONGEST_WORD = 100  # Beyond this, a word is its own lemma.
_REMEMBERED_WORDS = 100_000
# Counts are told apart up to here, by powers of two.
_LEVELS = 8
_UNCHANGED: Rule = (AffixEdit("", "", "", ""), ())
_UNLIKELY = 1e-4  # The chance given to leaving a word unchanged, where no ending suggests it.

# Where each kind of fact has its ids. Those of edits and tags follow, as the corpus has them.
_OTHER, _CASE, _SEEN, _SEEN_ANY_CASE, _KNOWN, _CHANCE, _NO_FACT = 0, 8, 24, 88, 152, 160, 172


class Candidates(NamedTuple):
    """`facts` has FACTS ids for "none of these", and then as many for each lemma."""

    lemmas: list[str]
    facts: bytes  # of C ints; empty if the one lemma is settled


def collect_entries(examples: Iterable[tuple[str, str, str]]) -> list[list[Any]]:
    """From each word's (word, lemma, tag): all that a `LemmaLexicon` needs, as plain data."""
    entries = []
    for (word, lemma, tag), count in Counter(examples).items():
        if len(word) <= _LONGEST_WORD and len(lemma) <= _LONGEST_WORD:
            source, target = lower(word), lower(lemma)
            affixes = AffixEdit.between(source, target)
            marks = mark_edit(affixes.apply(letters(source)), target)
            entries.append([word, lemma, tag, count, affixes, marks])
    return entries


def _level(count: int) -> int:
    return count.bit_length() if count < 64 else _LEVELS - 1


class LemmaLexicon:
    """Offers a word the lemmas it was seen with, known lemmas that an edit reaches, and new ones.

    In training a word's own occurrence is left out of every count, so that a word seen once looks
    as an unseen one will, and the model learns how far to trust each fact.
    """

    def __init__(self, entries: list[list[Any]]) -> None:
        self._by_word: dict[str, dict[str, int]] = defaultdict(dict)
        self._by_lower: dict[str, dict[str, int]] = defaultdict(dict)
        self._rules: dict[tuple[str, str], Rule] = {}
        tags: dict[str, Counter[str]] = defaultdict(Counter)
        for word, lemma, tag, count, affixes, marks in entries:
            for seen in (self._by_word[word], self._by_lower[lower(word)]):
                seen[lemma] = seen.get(lemma, 0) + count
            self._rules[lower(word), lemma] = AffixEdit(*affixes), tuple(map(tuple, marks))
            tags[lemma][tag] += count
        self._guesser = LemmaGuesser((word, rule) for (word, _), rule in self._rules.items())

        uses = Counter(edit for rule in self._rules.values() for edit in rule)
        facts: list[Hashable] = [edit for edit, count in uses.items() if count > 1]
        facts += dict.fromkeys(entry[2] for entry in entries)
        self._ids = {fact: index for index, fact in enumerate(facts, _NO_FACT + 1)}
        self.size = _NO_FACT + 1 + len(facts)

        self._known = {
            lemma: (counts.total(), self._ids[counts.most_common(1)[0][0]])
            for lemma, counts in tags.items()
        }
        self._spellings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for lemma in tags:
            self._spellings[bare(lower(lemma))].append((lemma, lower(lemma)))
        self.certainty = self._measure_certainty()
        self._remembered: dict[tuple[str, Optional[str]], Candidates] = {}

    def candidates(self, word: str, own_lemma: Optional[str] = None) -> Candidates:
        """`own_lemma` is the occurrence to leave out, if this is a training word."""
        found = self._remembered.get((word, own_lemma))
        if found is None:
            if len(self._remembered) > _REMEMBERED_WORDS:
                self._remembered.clear()
            found = self._remembered[word, own_lemma] = self._find(word, own_lemma)
        return found

    def _find(self, word: str, own: Optional[str]) -> Candidates:
        lowered = lower(word)
        seen, seen_any_case = self._by_word.get(word, {}), self._by_lower.get(lowered, {})
        if own in seen:
            seen, seen_any_case = _less_one(seen, own), _less_one(seen_any_case, own)
        else:
            own = None
        times = sum(seen.values())
        if times >= _WELL_KNOWN and len(seen) == 1:
            return Candidates(list(seen), b"")

        known_lemmas = seen if times >= _WELL_KNOWN else seen_any_case
        found = {lemma: (self._rules[lowered, lemma], 0.0) for lemma in known_lemmas}
        if times < _WELL_KNOWN and len(word) <= _LONGEST_WORD:
            unseen_rule = self._rules[lowered, own] if own and not seen_any_case else None
            self._add_guesses(found, word, self._guesser.guess(lowered, unseen_rule), own)
        found = found or {word: (_UNCHANGED, 0.0)}

        level, level_any_case = _level(times), _level(sum(seen_any_case.values()))
        case = _CASE + 4 * case_shape(word)
        seen_start = _SEEN + _LEVELS * level
        any_case_start = _SEEN_ANY_CASE + _LEVELS * level_any_case
        facts = [_OTHER + level_any_case] + [_NO_FACT] * (FACTS - 1)
        for lemma, ((affixes, marks), chance) in found.items():
            count, tag = self._known.get(lemma, (0, _NO_FACT))
            count -= lemma == own
            facts += (
                self._ids.get(affixes, _NO_FACT),
                self._ids.get(marks, _NO_FACT),
                case + case_shape(lemma),
                seen_start + _level(seen.get(lemma, 0)),
                any_case_start + _level(seen_any_case.get(lemma, 0)),
                _KNOWN + _level(count),
                tag if count else _NO_FACT,
                _CHANCE + (min(int(-1.5 * math.log(chance)), 10) if chance else 11),
            )
        return Candidates(list(found), array("i", facts).tobytes())

    def _add_guesses(
        self,
        found: dict[str, tuple[Rule, float]],
        word: str,
        guesses: list[tuple[Rule, float]],
        own: Optional[str],
    ) -> None:
        lowered = lower(word)
        spelled, stripped = letters(lowered), bare(lowered)
        guessed: dict[str, tuple[Rule, float]] = {}
        new_lemmas = 0
        for rule, chance in [*guesses, (_UNCHANGED, _UNLIKELY)]:
            affixes, marks = rule
            too_short = len(affixes.old_prefix) + len(affixes.old_suffix) > len(stripped)
            if too_short or not stripped.startswith(affixes.old_prefix):
                continue
            text = affixes.apply(spelled)
            for lemma, target in self._spellings.get(bare(text), ()):
                if lemma not in guessed and (lemma != own or self._known[lemma][0] > 1):
                    edit = () if text == target else mark_edit(text, target)
                    guessed[lemma] = (affixes, edit), chance
            if text and (new_lemmas < _MOST_NEW_LEMMAS or rule == _UNCHANGED):
                new_lemmas += 1
                text = with_marks(text, marks) if marks else text
                for lemma in (text,) if word == lowered else casings(word, text):
                    guessed.setdefault(lemma, (rule, chance))
        found.update(guessed)

    def _measure_certainty(self) -> float:
        """How often a settled lemma is right, leaving each training word out in turn."""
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
