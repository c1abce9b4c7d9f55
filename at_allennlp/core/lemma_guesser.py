"""Which edits are likely for a word, going by the training words that end as it does."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter

from at_allennlp.core.lemma_rules import Rule, bare

# A word's removable prefix, if it has one, and an ending.
Key = tuple[str, str]
Chances = list[tuple[int, float]]  # rules by their numbers, likeliest first

_LONGEST_ENDING = 8
_MOST_RULES = 8
_LEAST_CHANCE = 0.004
# What a shorter ending says weighs as much as this many words with the longer one.
_BACKOFF_WORDS = 3
# A prefix is removable if this many words lose it, and this share of those that begin with it.
_PREFIX_WORDS, _PREFIX_SHARE = 3, 0.2


class LemmaGuesser:
    """Counts distinct words, since unseen words behave as rare ones do.

    `examples` are lower-case words, each with the number of its rule in `rules`. `chances` has
    the guesses for every key that `key_of` can give.
    """

    def __init__(self, rules: list[Rule], examples: Iterable[tuple[str, int]]) -> None:
        examples = list(dict.fromkeys(examples))
        self._rules = rules
        self._prefixes = _removable_prefixes([(word, rules[rule]) for word, rule in examples])
        self._words = Counter(key for word, _ in examples for key in self._keys(word))
        shown: dict[Key, list[int]] = defaultdict(list)
        for word, rule in examples:
            for key in self._keys(word):
                shown[key] += [rule] if self._fits(rule, key) else []
                if self._words[key] == 1:  # Longer endings would only repeat this word.
                    break
        self._counts = {key: self._likeliest(Counter(each).items()) for key, each in shown.items()}
        self.chances: dict[Key, Chances] = {}
        for prefix, ending in self._counts:  # A shorter ending always comes first.
            shorter = self.chances[prefix, ending[1:]] if ending else []
            self.chances[prefix, ending] = self._refine(shorter, (prefix, ending))

    def key_of(self, word: str) -> Key:
        """With the longest ending that is known. `chances` lacks it only if it is empty."""
        prefix = self._prefix_of(word)
        for size in range(min(len(word), _LONGEST_ENDING), 0, -1):
            if (key := (prefix, word[-size:])) in self.chances:
                return key
        return prefix, ""

    def without(self, word: str, rule: int) -> Chances:
        """The guesses for a training word as if it had not been seen."""
        chances: Chances = []
        for key in self._keys(word):
            if self._words[key] == 1:
                break
            chances = self._refine(chances, key, left_out=rule)
            if self._words[key] == 2:
                break
        return chances

    def _prefix_of(self, word: str) -> str:
        if self._prefixes and (letters := bare(word)).startswith(self._prefixes):
            return next(filter(letters.startswith, self._prefixes))
        return ""

    def _keys(self, word: str) -> list[Key]:
        prefix, longest = self._prefix_of(word), min(len(word), _LONGEST_ENDING)
        return [(prefix, word[len(word) - size :]) for size in range(longest + 1)]

    def _fits(self, rule: int, key: Key) -> bool:
        """Whether the rule takes off no more than the key's ending, and so suits all its words."""
        return len(self._rules[rule].affixes.old_suffix) <= len(bare(key[1]))

    def _refine(self, shorter: Chances, key: Key, left_out: int = -1) -> Chances:
        """Mix what this ending shows with the guesses from the ending one letter shorter."""
        total = self._words[key] - (left_out >= 0) + _BACKOFF_WORDS
        chances = {rule: chance * _BACKOFF_WORDS / total for rule, chance in shorter}
        for rule, count in self._counts[key]:
            chances[rule] = chances.get(rule, 0) + (count - (rule == left_out)) / total
        return self._likeliest(item for item in chances.items() if item[1] >= _LEAST_CHANCE)

    def _likeliest(self, weighted: Iterable[tuple[int, float]]) -> Chances:
        """Rules that differ in accents alone must not crowd out other endings."""
        ranked = sorted(weighted, key=itemgetter(1), reverse=True)
        if len(ranked) <= _MOST_RULES:
            return ranked
        uses: Counter[object] = Counter()
        kept = []
        for rule, weight in ranked:
            uses[self._rules[rule].affixes] += 1
            if uses[self._rules[rule].affixes] <= 2:
                kept.append((rule, weight))
        return kept[:_MOST_RULES]


def _removable_prefixes(examples: list[tuple[str, Rule]]) -> tuple[str, ...]:
    """Longest first."""
    removed = Counter(rule.affixes.old_prefix for _, rule in examples)
    common = [prefix for prefix, count in removed.items() if prefix and count >= _PREFIX_WORDS]
    words = [bare(word) for word, _ in examples]
    removable = [
        prefix
        for prefix in common
        if removed[prefix] >= _PREFIX_SHARE * sum(word.startswith(prefix) for word in words)
    ]
    return tuple(sorted(removable, key=len, reverse=True))
