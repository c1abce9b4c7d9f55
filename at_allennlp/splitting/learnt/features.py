"""What the splitter sees: running text as characters, and what it knows of each.

Trained splitters depend on these exact numbers.
"""

import unicodedata
import zlib
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy
import regex

from at_allennlp.words.packing import Packing

# What stands before a character.
NOTHING, SPACE, PARAGRAPH = range(3)

_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\p{L}]"
# A soft hyphen or the like goes with the cluster before it, so that it cannot become a word.
_CHARACTER = regex.compile(rf"(?V1)\X(?:(?={_INVISIBLE})\X)*")
_IGNORED = regex.compile(rf"(?V1){_INVISIBLE}")
_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ", "'"))


@lru_cache(1 << 14)
def characters_of(run: str) -> Sequence[str]:
    """The grapheme clusters of a text without spaces."""
    clusters = run if run.isascii() else _CHARACTER.findall(run)
    return run if len(clusters) == len(run) else clusters


def folded(text: str) -> str:
    """Composed, in lower case and with straight apostrophes: letter for letter with `composed`."""
    return "".join(letter.lower()[0] for letter in composed(text)).translate(_APOSTROPHES)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", _IGNORED.sub("", text) or text)


class Characters:
    """The grapheme clusters of some runs of text, each with the gap before it.

    The `gaps` that it is given are those before the runs.
    """

    def __init__(self, runs: Iterable[str], gaps: Sequence[int] | numpy.ndarray) -> None:
        clusters = list(map(characters_of, runs))
        self.texts = list(chain.from_iterable(clusters))
        self.runs = Packing(list(map(len, clusters)))
        self.gaps = numpy.full(len(self.texts), NOTHING)
        self.gaps[self.runs.starts] = gaps
        self.gaps[:1] = PARAGRAPH

    def __len__(self) -> int:
        return len(self.texts)

    def offsets(self, run_starts: numpy.ndarray) -> tuple[numpy.ndarray, numpy.ndarray]:
        """Where each starts and ends in the text."""
        sizes = Packing(numpy.fromiter(map(len, self.texts), int, len(self)))
        shifts = run_starts - sizes.starts[self.runs.starts]
        starts = sizes.starts + shifts[self.runs.owners]
        return starts, starts + sizes.lengths


# A character's kind. UNSPACED is a letter of a script without spaces, such as Chinese or Thai.
LOWER, UPPER, UNSPACED, DIGIT, PICTURE, PUNCTUATION, SYMBOL = range(7)
_KINDS = {
    PICTURE: r"\p{Emoji_Presentation}|\p{Extended_Pictographic}(?<![©®™])|.+\u20e3",
    UNSPACED: r"(?=\p{L})[\p{Line_Break=ID}\p{Line_Break=CJ}\p{Line_Break=SA}]",
    UPPER: r"[\p{Lu}\p{Lt}]",
    PUNCTUATION: r"[\p{P}ʼ]",
    LOWER: r"[\p{L}\p{M}]",
    DIGIT: r"\p{Nd}",
}
# A sign that training lacks is read as its commonest one of the first class that has both.
_CLASSES = [
    r"[\p{Pi}\p{Ps}](?<=\p{Quotation_Mark})",
    r"[\p{Pf}\p{Pe}](?<=\p{Quotation_Mark})",
    r"(?!')\p{Quotation_Mark}",
    r"[\p{Sentence_Terminal}…]",
    r"\p{Terminal_Punctuation}",
    r"\p{Pd}",
    r"\p{Ps}",
    r"\p{Pe}",
]
_MULTIPLIER = numpy.uint64(0x9E3779B97F4A7C15)
_REMEMBERED_CHARACTERS = 20_000


class Described(NamedTuple):
    """Arrays with a row for each character."""

    keys: numpy.ndarray  # (characters, features)
    kinds: numpy.ndarray
    gaps_after: numpy.ndarray


class Alphabet:
    """The characters of a training text, folded, with the commonest first."""

    def __init__(self, seen: Sequence[str]) -> None:
        self._facts = lru_cache(_REMEMBERED_CHARACTERS)(partial(_facts_of, dict.fromkeys(seen)))

    def describe(self, characters: Characters) -> Described:
        facts = numpy.fromiter(map(self._facts, characters.texts), numpy.uint64, len(characters))
        codes, kinds = numpy.divmod(facts, numpy.uint64(8))
        before = numpy.array(characters.gaps, numpy.uint64)
        after = numpy.append(before[1:], numpy.uint64(PARAGRAPH))

        def following(values: numpy.ndarray) -> numpy.ndarray:
            return numpy.roll(values, -1) * (after != PARAGRAPH)

        pieces, is_last = _pieces(codes, kinds, before)
        previous = numpy.roll(codes, 1) * (before != PARAGRAPH)
        features = [
            _mix(codes),
            _mix(kinds, before, after, following(kinds)),
            _mix(codes, after, following(codes)),
            _mix(previous, before, codes, after, following(codes)),
            _mix(pieces, is_last),
            _mix(following(pieces), after) * is_last,
            _mix(pieces, after, following(pieces)) * is_last,
        ]
        keys = [feature + numpy.uint64(number) for number, feature in enumerate(features)]
        return Described(numpy.stack(keys, axis=1), kinds.astype(int), after.astype(int))


def _facts_of(seen: Collection[str], character: str) -> int:
    """Its code and its kind, in one number."""
    kind = next((k for k, pattern in _KINDS.items() if regex.match(pattern, character)), SYMBOL)
    text = "0" if kind == DIGIT else folded(character)
    if kind == PUNCTUATION and text not in seen:
        text = _stand_in(seen, text)
    return 8 * zlib.crc32(text.encode(errors="replace")) + kind


def _stand_in(seen: Collection[str], sign: str) -> str:
    if (narrow := unicodedata.normalize("NFKC", sign)) in seen:
        return narrow
    for pattern in _CLASSES:
        if regex.match(pattern, sign):
            for other in seen:
                if regex.match(pattern, other):
                    return other
    return sign


def rows_of(keys: numpy.ndarray, known: numpy.ndarray) -> numpy.ndarray:
    """Each key's row in the splitter's table: its place in `known` from 1, or else 0."""
    places = known.searchsorted(keys).clip(max=len(known) - 1)
    return (places + 1) * (known[places] == keys)


def _pieces(
    codes: numpy.ndarray, kinds: numpy.ndarray, gaps: numpy.ndarray
) -> tuple[numpy.ndarray, numpy.ndarray]:
    """For each character, the hash of its piece and whether it ends that.

    A piece is a run of letters of a spaced script, a run of digits, or any other character.
    """
    groups = numpy.where(kinds == UPPER, LOWER, kinds)
    is_first = (gaps > 0) | (groups != numpy.roll(groups, 1)) | ~numpy.isin(groups, [LOWER, DIGIT])
    firsts, owners = numpy.flatnonzero(is_first), is_first.cumsum() - 1
    places = numpy.arange(len(codes)) - firsts[owners]
    hashes = numpy.add.reduceat(_mix(codes, places), firsts)
    return hashes[owners], numpy.roll(is_first, -1)


def _mix(*parts: numpy.ndarray) -> numpy.ndarray:
    mixed = numpy.ones(len(parts[0]), numpy.uint64)
    for part in parts:
        mixed = (mixed + part.astype(numpy.uint64)) * _MULTIPLIER
        mixed ^= mixed >> numpy.uint64(29)
    return mixed
