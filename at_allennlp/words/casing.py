"""Telling text that has no case to speak of, and giving it its usual capitals back."""

from collections.abc import Callable, Sequence

import numpy

from at_allennlp.words.pieces import Pieces

_USUAL, _UPPER, _LOWER, _TITLED = range(4)
# A row for each of those. Its flag comes eight times, so that dropout leaves some.
CASING_FLAGS = numpy.eye(4, dtype=numpy.float32)[:, 1:].repeat(8, axis=1)

_FEWEST_TITLED = 5  # words. Fewer, each with a capital, may well all be names.
_SENTENCE_ENDS = frozenset(".!?")
_DOTTED_AND_DOTLESS = str.maketrans("İI", "iı")


def _casing(words: Sequence[str]) -> int:
    text = " ".join(words)
    is_upper, is_lower = text == text.upper(), text == text.lower()
    if is_upper != is_lower:  # A script without capitals is both.
        return _UPPER if is_upper else _LOWER
    if is_upper or any(word[:1].islower() for word in words):
        return _USUAL
    cased = sum(word.lower() != word.upper() for word in words)
    return _TITLED if cased >= _FEWEST_TITLED else _USUAL


def has_no_case(words: Sequence[str]) -> bool:
    """It has letters with two cases, but all its words are written in the same way."""
    return _casing(words) != _USUAL


def casing_rows(sentences: Sequence[Sequence[str]]) -> numpy.ndarray:
    """For each word, its sentence's row of `CASING_FLAGS`."""
    casings = numpy.fromiter(map(_casing, sentences), numpy.int64)
    return casings.repeat(list(map(len, sentences)))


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
