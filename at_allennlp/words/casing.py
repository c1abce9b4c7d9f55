"""Giving its usual capitals back to text that has no case to speak of."""

from collections.abc import Callable, Sequence

import numpy

from at_allennlp.words.pieces import Pieces

_FEWEST_TITLED = 5  # words. Fewer, each with a capital, may well all be names.
_SENTENCE_ENDS = frozenset(".!?")
_DOTTED_AND_DOTLESS = str.maketrans("İI", "iı")


def has_no_case(words: Sequence[str]) -> bool:
    """It has letters with two cases, but all its words are written in the same way."""
    cased = [word for word in words if word.lower() != word.upper()]
    text = " ".join(cased)
    is_titled = len(cased) >= _FEWEST_TITLED and not any(word[0].islower() for word in cased)
    return text.isupper() or text.islower() or is_titled


def usually_cased(words: Sequence[str], split: Callable[[Sequence[str]], Pieces]) -> list[str]:
    """Each word in the casing that a tokenizer finds commonest, and a capital to each sentence."""
    is_turkic = any("İ" in word for word in words)
    spellings = []
    for word in words:
        lower = (word.translate(_DOTTED_AND_DOTLESS) if is_turkic else word).lower()
        spellings += [lower, word[0].title() + lower[1:], word.upper()]
    rarities = split(spellings).rarities().reshape(len(words), -1)
    chosen = numpy.arange(len(words)) * rarities.shape[1] + rarities.argmin(1)

    recased, begins = [], True
    for word, place in zip(words, chosen.tolist()):
        spelling = spellings[place]
        recased.append(word[0].title() + spelling[1:] if begins else spelling)
        begins = word in _SENTENCE_ENDS or (begins and not any(map(str.isalnum, word)))
    return recased
