"""Seeded damage to text. Every model meets the same damaged sentences, so scores can be paired."""

import random
import re
import unicodedata
from collections.abc import Callable, Sequence

TYPO_RATE = 0.2
# Only Latin, Greek and Cyrillic accents: in other scripts combining marks are vowels.
_ACCENTS = re.compile("[\u0300-\u036f]")
# As a scanner misreads Latin letters.
_LOOK_ALIKES = str.maketrans({"o": "0", "O": "0", "l": "1", "I": "1", "S": "5", "m": "rn"})


def _typo(word: str, generator: random.Random) -> str:
    if len(word) < 3 or not any(map(str.isalpha, word)) or generator.random() >= TYPO_RATE:
        return word
    places = range(len(word))
    dropped = [word[:at] + word[at + 1 :] for at in places]
    doubled = [word[: at + 1] + word[at:] for at in places]
    swapped = [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in places[:-1]]
    return generator.choice([typo for typo in dropped + doubled + swapped if typo != word])


def _strip_accents(word: str, _: random.Random) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))


def _cut_short(word: str, generator: random.Random) -> str:
    return word[:4] + "." if len(word) > 6 and word.isalpha() and _strikes(generator) else word


def _look_alikes(word: str, generator: random.Random) -> str:
    return word.translate(_LOOK_ALIKES) if _strikes(generator) else word


def _misdecode(word: str, _: random.Random) -> str:
    return word.encode(errors="replace").decode("latin-1")


def _strikes(generator: random.Random) -> bool:
    return generator.random() < TYPO_RATE


NOISES: dict[str, Callable[[str, random.Random], str]] = {
    "typos": _typo,
    "lower case": lambda word, _: word.lower(),
    "upper case": lambda word, _: word.upper(),
    "no accents": _strip_accents,
    # No shipped adversary makes these, so they show whether its lesson carries over.
    "cut short": _cut_short,
    "look-alikes": _look_alikes,
    "wrong encoding": _misdecode,
}


def add_noise(sentences: Sequence[Sequence[str]], noise: str) -> list[list[str]]:
    """The sentences under one of NOISES, word for word. No word becomes empty."""
    generator = random.Random(0)
    damage = NOISES[noise]
    return [
        [damage(unicodedata.normalize("NFC", word), generator) or word for word in words]
        for words in sentences
    ]


def sample_sentences(lengths: Sequence[int], words: int) -> list[int]:
    """Indices of a fixed random sample that just reaches `words` words, or of all sentences."""
    order = list(range(len(lengths)))
    random.Random(0).shuffle(order)
    chosen = []
    for index in order:
        if words <= 0:
            break
        chosen.append(index)
        words -= lengths[index]
    return sorted(chosen)
