"""Splitting words into a tokenizer's pieces, finding their usual casing by it, and pooling."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple

import numpy
from sentencepiece import SentencePieceProcessor

from at_allennlp.words.packing import Packing

POOLINGS = ("mean", "first", "last")
CASING_FACTS = 6
_LOWER, _TITLE, _UPPER = range(3)
_RARITY_OF_UNKNOWN = 1e6  # beyond that of any word in known pieces
_USUAL, _ALL_UPPER, _ALL_LOWER, _ALL_TITLED = range(4)
# A row for each of those. Its flag comes eight times, so that dropout leaves some.
CASING_FLAGS = numpy.eye(4, dtype=numpy.float32)[:, 1:].repeat(8, axis=1)

_FEWEST_TITLED = 5  # words. Fewer, each with a capital, may well all be names.
_LEANING_TO_NAMES = 1.0  # Without it, over half of all names would lose their capital.
_SENTENCE_ENDS = frozenset(".!?")
_DOTTED_AND_DOTLESS = str.maketrans("İI", "iı")


class Pieces(NamedTuple):
    """The ids of several words' pieces, end to end."""

    ids: numpy.ndarray
    words: Packing
    unknown: int | None = None  # the id for characters that the tokenizer lacks

    @classmethod
    def of(cls, ids: numpy.ndarray, lengths: numpy.ndarray, unknown: int | None) -> "Pieces":
        # A word with no pieces, such as a lone space, takes row 0, which is a special token in the
        # usual vocabularies.
        if not lengths.all():
            ids = numpy.insert(ids, lengths.cumsum()[lengths == 0], 0)
        return cls(ids, Packing(lengths.clip(min=1)), unknown)

    def select(self, words: numpy.ndarray) -> "Pieces":
        ids = self.ids[self.words.positions_of(words)]
        return Pieces(ids, Packing(self.words.lengths[words]), self.unknown)

    def rarities(self) -> numpy.ndarray:
        """About -log p of each word, by Zipf's law, as vocabularies list common pieces first."""
        rarities = numpy.add.reduceat(numpy.log(10.0 * (self.ids + 10)), self.words.starts)
        # The unknown piece is listed early too, and one may stand for a whole word in capitals.
        if self.unknown is not None:
            rarities[self.words.owners[self.ids == self.unknown]] = _RARITY_OF_UNKNOWN
        return rarities


Tokenize = Callable[[Sequence[str]], Pieces]


def open_tokenizer(members: Mapping[str, Any], folder: str) -> Tokenize:
    """From the tokenizer in a folder of an export."""
    if f"{folder}/tokenizer.model" in members:
        from tokenizers import Tokenizer  # The light environment may lack it.

        return as_tokenize(Tokenizer.from_str(members[f"{folder}/tokenizer.model"].decode()))
    processor = SentencePieceProcessor(model_proto=members[f"{folder}/sentencepiece.model"])
    return partial(split_by_sentencepiece, processor)


def as_tokenize(tokenizer: Any) -> Tokenize:
    """For a tokenizer of Hugging Face's."""
    # SentencePiece's models do not say what they call it.
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")

    def split(words: Sequence[str]) -> Pieces:
        # The space makes byte-level tokenizers see the start of a word.
        spaced = [" " + word for word in words]
        # As one text they are split twice as fast as one by one, and into the same pieces.
        encoding = tokenizer.encode(spaced, is_pretokenized=True, add_special_tokens=False)
        lengths = numpy.bincount(numpy.array(encoding.word_ids, int), minlength=len(words))
        return Pieces.of(numpy.array(encoding.ids, numpy.int64), lengths, unknown)

    return split


def split_by_sentencepiece(processor: Any, words: Sequence[str]) -> Pieces:
    found = processor.encode(list(words), num_threads=1)
    ids = numpy.fromiter(chain.from_iterable(found), numpy.int64)
    return Pieces.of(ids, numpy.fromiter(map(len, found), numpy.int64), processor.unk_id())


class SplitWords(NamedTuple):
    """Words' pieces in two spellings, and `facts`, (words, any number), on how they differ."""

    written: Pieces
    usual: Pieces
    facts: numpy.ndarray

    def pooled(
        self, poolings: Sequence[str], rows_of: Callable[[numpy.ndarray], numpy.ndarray]
    ) -> numpy.ndarray:
        """Each pooling of the pieces' rows, and then the facts, side by side."""
        parts = []
        for name in poolings:
            ids, words, _ = self.usual if name == "mean" else self.written
            if name == "mean":
                parts.append(_means(rows_of(ids), words))
            else:
                ends = words.starts if name == "first" else words.bounds[1:] - 1
                parts.append(rows_of(ids[ends]))
        return numpy.concatenate([*parts, self.facts], axis=1, dtype=numpy.float32)


def _means(rows: numpy.ndarray, words: Packing) -> numpy.ndarray:
    """Piece by piece for all words at once, which is several times as fast as `reduceat`."""
    sums, order = rows[words.starts], words.longest_first
    for positions in words.steps()[1:]:
        sums[order[: len(positions)]] += rows[positions]
    return sums / words.lengths[:, None].astype(sums.dtype)


def split_as_written(split: Tokenize, words: Sequence[str]) -> SplitWords:
    pieces = split(words)
    return SplitWords(pieces, pieces, numpy.zeros((len(words), 0)))


def split_recased(split: Tokenize, words: Sequence[str]) -> SplitWords:
    """The tokenizer knows that `oslo` is usually `Oslo`, and that `RIVER` is usually `river`.

    Capitals throughout say little of a word, so such a word counts as written in its usual casing.
    """
    lower = list(map(str.lower, words))
    casings = [lower, list(map(str.capitalize, words)), list(map(str.upper, words))]
    is_upper = numpy.fromiter(map(str.isupper, words), bool)
    is_lower = numpy.fromiter(map(str.__eq__, words, lower), bool)
    cases = numpy.where(is_upper, _UPPER, numpy.where(is_lower, _LOWER, _TITLE))
    for place in numpy.flatnonzero(is_upper | ~is_lower).tolist():
        casings[cases[place]][place] = words[place]  # It may be mixed, as McCoy is.
    spellings: dict[str, int] = defaultdict(count().__next__)
    by_word = chain.from_iterable(zip(*casings))  # A word's casings find their pieces in the cache.
    # (words, 3): the place of each casing among the distinct spellings
    places = numpy.fromiter(map(spellings.__getitem__, by_word), int).reshape(-1, 3)
    pieces = split(list(spellings))
    rarities = pieces.rarities()[places]
    each_word, commonest = numpy.arange(len(words)), rarities.argmin(1)
    usual = pieces.select(places[each_word, commonest])
    written = pieces.select(places[each_word, numpy.where(is_upper, commonest, cases)])

    least = rarities.min(1, keepdims=True)
    behind = (rarities - least)[:, [_LOWER, _TITLE]]
    # The gaps on a fine and a coarse scale; then how rare the word is, and how whole.
    facts = [numpy.tanh(behind / 2), numpy.tanh(behind / 10), numpy.tanh(least / 40)]
    return SplitWords(written, usual, numpy.column_stack([*facts, 1 / usual.words.lengths]))


def _casing(words: Sequence[str]) -> int:
    text = " ".join(words)
    is_upper, is_lower = text == text.upper(), text == text.lower()
    if is_upper != is_lower:  # A script without capitals is both.
        return _ALL_UPPER if is_upper else _ALL_LOWER
    if is_upper or any(word[:1].islower() for word in words):
        return _USUAL
    cased = sum(word.lower() != word.upper() for word in words)
    return _ALL_TITLED if cased >= _FEWEST_TITLED else _USUAL


def has_no_case(words: Sequence[str]) -> bool:
    """It has letters with two cases, but all its words are written in the same way."""
    return _casing(words) != _USUAL


def casing_rows(sentences: Sequence[Sequence[str]]) -> numpy.ndarray:
    """For each word, its sentence's row of `CASING_FLAGS`."""
    casings = numpy.fromiter(map(_casing, sentences), numpy.int64)
    return casings.repeat(list(map(len, sentences)))


def usually_cased(words: Sequence[str], split: Tokenize) -> list[str]:
    """Each word in the casing that a tokenizer finds commonest, and a capital to each sentence."""
    is_turkic = any("İ" in word for word in words)
    spellings = []
    for word in words:
        lower = (word.translate(_DOTTED_AND_DOTLESS) if is_turkic else word).lower()
        spellings += [lower, word[0].title() + lower[1:], word.upper()]
    rarities = split(spellings).rarities().reshape(len(words), -1)
    rarities[:, 1] -= _LEANING_TO_NAMES
    chosen = numpy.arange(len(words)) * rarities.shape[1] + rarities.argmin(1)

    recased, begins = [], True
    for word, place in zip(words, chosen.tolist()):
        spelling = spellings[place]
        recased.append(word[0].title() + spelling[1:] if begins else spelling)
        begins = word in _SENTENCE_ENDS or (begins and not any(map(str.isalnum, word)))
    return recased
