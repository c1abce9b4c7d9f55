"""Which edits are likely for a word, going by the training words that end as it does."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Optional

from at_allennlp.core.lemma_rules import AffixEdit, MarkEdit, bare

Rule = tuple[AffixEdit, MarkEdit]
_Key = tuple[str, str]  # a word's removable prefix, and an ending

_LONGEST_ENDING = 8
_MOST_EDITS = 10
_LEAST_CHANCE = 0.002
# What a shorter ending says weighs as much as this many words with the longer one.
_BACKOFF_WORDS = 3
# A prefix is removable if this many words lose it, and this share of those that begin with it.
_PREFIX_WORDS, _PREFIX_SHARE = 3, 0.2


class LemmaGuesser:
    """Counts distinct words, since unseen words behave as rare ones do. Words are lower case."""

    def __init__(self, examples: Iterable[tuple[str, Rule]]) -> None:
        examples = list(dict.fromkeys(examples))
        self._prefixes = _removable_prefixes(examples)
        self._words: Counter[_Key] = Counter()
        self._rules: dict[_Key, list[Rule]] = defaultdict(list)
        for word, rule in examples:
            for key in self._keys(word):
                self._words[key] += 1
                if _is_shown_by(key, rule):
                    self._rules[key].append(rule)
        self._counts: dict[_Key, list[tuple[AffixEdit, int, Counter[MarkEdit]]]] = {}
        self._guesses: dict[_Key, list[tuple[Rule, float]]] = {}

    def guess(self, word: str, without: Optional[Rule] = None) -> list[tuple[Rule, float]]:
        """Rules and their chances, likeliest first; as if `word`, with that rule, were unseen."""
        keys = self._keys(word)
        while keys and self._words[keys[-1]] <= (without is not None):
            keys.pop()
        if without is None:
            return self._remembered(keys)
        guesses: list[tuple[Rule, float]] = []
        for key in keys:
            guesses = self._refine(guesses, key, without)
        return guesses

    def _keys(self, word: str) -> list[_Key]:
        prefix = ""
        if self._prefixes and (letters := bare(word)).startswith(self._prefixes):
            prefix = next(filter(letters.startswith, self._prefixes))
        longest = min(len(word), _LONGEST_ENDING)
        return [(prefix, word[len(word) - size :]) for size in range(longest + 1)]

    def _remembered(self, keys: list[_Key]) -> list[tuple[Rule, float]]:
        if not keys:
            return []
        if keys[-1] not in self._guesses:
            self._guesses[keys[-1]] = self._refine(self._remembered(keys[:-1]), keys[-1], None)
        return self._guesses[keys[-1]]

    def _refine(
        self, shorter: list[tuple[Rule, float]], key: _Key, without: Optional[Rule]
    ) -> list[tuple[Rule, float]]:
        """Mix what this ending shows with the guesses from the ending one letter shorter."""
        total = self._words[key] - (without is not None) + _BACKOFF_WORDS
        chances = {rule: chance * _BACKOFF_WORDS / total for rule, chance in shorter}
        for affixes, _, marks in self._commonest(key):
            for edit, count in marks.items():
                rule = affixes, edit
                own = rule == without and _is_shown_by(key, rule)
                chances[rule] = chances.get(rule, 0) + (count - own) / total
        ranked = sorted(chances.items(), key=lambda item: -item[1])
        kept: list[tuple[Rule, float]] = []
        uses: dict[AffixEdit, int] = {}
        for rule, chance in ranked:
            uses[rule[0]] = uses.get(rule[0], 0) + 1
            # Variants in accents alone must not crowd out other endings.
            if uses[rule[0]] <= 2 and (chance >= _LEAST_CHANCE or len(kept) < 3) and chance > 0:
                kept.append((rule, chance))
        return kept[:_MOST_EDITS]

    def _commonest(self, key: _Key) -> list[tuple[AffixEdit, int, Counter[MarkEdit]]]:
        if key not in self._counts:
            marks: dict[AffixEdit, Counter[MarkEdit]] = defaultdict(Counter)
            for affixes, edit in self._rules.get(key, ()):
                marks[affixes][edit] += 1
            found = [(a, m.total(), Counter(dict(m.most_common(3)))) for a, m in marks.items()]
            self._counts[key] = sorted(found, key=lambda entry: -entry[1])[: _MOST_EDITS + 1]
        return self._counts[key]


def _is_shown_by(key: _Key, rule: Rule) -> bool:
    """Whether the rule takes off no more than the key's ending, so that it fits all its words."""
    return len(rule[0].old_suffix) <= len(bare(key[1]))


def _removable_prefixes(examples: list[tuple[str, Rule]]) -> tuple[str, ...]:
    """Longest first."""
    removed = Counter(affixes.old_prefix for _, (affixes, _) in examples if affixes.old_prefix)
    common = [prefix for prefix, count in removed.items() if count >= _PREFIX_WORDS]
    words = [bare(word) for word, _ in examples]
    removable = [
        prefix
        for prefix in common
        if removed[prefix] >= _PREFIX_SHARE * sum(word.startswith(prefix) for word in words)
    ]
    return tuple(sorted(removable, key=len, reverse=True))
