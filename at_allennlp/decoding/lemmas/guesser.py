"""Which edits are likely for a word, going by the training words that end or begin as it does.

Both guessers count distinct lower-case words, since unseen words behave as rare ones do.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter

from at_allennlp.decoding.lemmas.rules import KEEP, Ending, Swap, bare

Chances = list[tuple[int, float]]  # endings by their numbers, likeliest first

# More guesses cost time in tagging, and gained nothing on dev sets.
_LEAST_CHANCE = 0.005
_MOST_GUESSES = 7
_LONGEST_ENDING = 8
# What a shorter ending says weighs as much as this many words with the longer one.
_BACKOFF_WORDS = 3
# A prefix is changed if this many words show it, and this share of those that begin with it.
_PREFIX_WORDS, _PREFIX_SHARE = 3, 0.04


class EndingGuesser:
    """`examples` are words, each with the number of its edit in `endings`.

    `chances` has the guesses for all the last letters that `key_of` can give.
    """

    def __init__(self, endings: list[Ending], examples: Iterable[tuple[str, int]]) -> None:
        examples = list(dict.fromkeys(examples))
        self._endings = endings
        self._words = Counter(key for word, _ in examples for key in _keys(word))
        shown: dict[str, list[int]] = defaultdict(list)
        for word, number in examples:
            for key in _keys(word):
                # An edit that takes off more than these letters may not suit other words.
                fits = len(endings[number].swap.old) <= len(bare(key))
                shown[key] += [number] if fits else []
                if fits and self._words[key] == 1:  # Longer keys would only repeat this word.
                    break
        self._counts = {key: self._likeliest(Counter(each).items()) for key, each in shown.items()}
        self.chances: dict[str, Chances] = {}
        for key in self._counts:  # A shorter key always comes first.
            self.chances[key] = self._refine(self.chances[key[1:]] if key else [], key)

    def key_of(self, word: str) -> str:
        """As many of the word's last letters as are known."""
        key = word[-_LONGEST_ENDING:]
        while key and key not in self.chances:
            key = key[1:]
        return key

    def without(self, word: str, number: int) -> Chances:
        """The guesses for a training word as if it had not been seen."""
        chances: Chances = []
        for key in _keys(word):
            if self._words[key] == 1:
                break
            chances = self._refine(chances, key, left_out=number)
            if self._words[key] == 2:
                break
        return chances

    def _refine(self, shorter: Chances, key: str, left_out: int = -1) -> Chances:
        """Mix what these last letters show with the guesses from one letter fewer."""
        total = self._words[key] - (left_out >= 0) + _BACKOFF_WORDS
        chances = {number: chance * _BACKOFF_WORDS / total for number, chance in shorter}
        for number, count in self._counts[key]:
            chances[number] = chances.get(number, 0) + (count - (number == left_out)) / total
        return self._likeliest(item for item in chances.items() if item[1] >= _LEAST_CHANCE)

    def _likeliest(self, weighted: Iterable[tuple[int, float]]) -> Chances:
        """Edits that differ in accents alone must not crowd out others."""
        ranked = sorted(weighted, key=itemgetter(1), reverse=True)
        if len(ranked) <= _MOST_GUESSES:
            return ranked
        uses: Counter[Swap] = Counter()
        kept = []
        for number, weight in ranked:
            swap = self._endings[number].swap
            uses[swap] += 1
            if uses[swap] <= 2:
                kept.append((number, weight))
        return kept[:_MOST_GUESSES]


def _keys(word: str) -> list[str]:
    return [word[len(word) - size :] for size in range(min(len(word), _LONGEST_ENDING) + 1)]


class PrefixGuesser:
    """`examples` are words, each with what its lemma does to its beginning."""

    def __init__(self, examples: Iterable[tuple[str, Swap]]) -> None:
        stripped = [(bare(word), swap) for word, swap in dict.fromkeys(examples)]
        uses = Counter(swap for _, swap in stripped)
        common = {swap for swap, count in uses.items() if swap.old and count >= _PREFIX_WORDS}
        self.chances: dict[str, list[tuple[Swap, float]]] = {}
        for prefix in sorted({swap.old for swap in common}, key=len, reverse=True):
            swaps = Counter(swap for word, swap in stripped if word.startswith(prefix))
            shares = {swap: count / swaps.total() for swap, count in swaps.most_common()}
            likely = [
                (swap, share)
                for swap, share in shares.items()
                if swap in common and prefix.startswith(swap.old) and share >= _PREFIX_SHARE
            ]
            if likely:
                self.chances[prefix] = [(KEEP, max(shares.get(KEEP, 0), _PREFIX_SHARE)), *likely]
        self._prefixes = tuple(self.chances)

    def key_of(self, bare_word: str) -> str:
        """The word's longest beginning that is in `chances`; empty if it has none."""
        if not bare_word.startswith(self._prefixes):
            return ""
        return next(filter(bare_word.startswith, self._prefixes))

    def pair(self, beginning: str, endings: Chances) -> list[tuple[float, Swap, int]]:
        """The likeliest pairs of an edit to this beginning and one to the end."""
        if not beginning:
            return [(chance, KEEP, ending) for ending, chance in endings]
        pairs = [(p * q, swap, end) for swap, p in self.chances[beginning] for end, q in endings]
        pairs.sort(reverse=True)
        return [pair for pair in pairs[:_MOST_GUESSES] if pair[0] >= _LEAST_CHANCE]
