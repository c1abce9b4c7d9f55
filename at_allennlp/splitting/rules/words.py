"""Words, by spaCy's rules. Those rest on lists of characters, so Unicode's properties help them.

spaCy reads a copy of the text that is easier to split, and the words are cut from the original.
"""

import importlib.util
import logging
import re
import unicodedata
from bisect import bisect
from collections.abc import Container, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, chain, pairwise
from typing import Any

import regex
from more_itertools import constrained_batches

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.sentence import MAX_WORD_CHARACTERS
from at_allennlp.splitting.rules.characters import (
    Offsets,
    blank_invisibles,
    compose,
    whole_graphemes,
    without_invisible_words,
)
from at_allennlp.startup import import_spacy

logger = logging.getLogger(__name__)

# The rules remember all that they have read, so they are made anew after this many characters.
_MOST_REMEMBERED = 1_000_000
_READ_AT_ONCE = 2_000  # characters. Some segmenters refuse long texts.
_SPACY_CODES = {"no": "nb"}
_WRITTEN_WITHOUT_SPACES = ("ja", "th", "lzh", "yue")
# As in spaCy, a stop after a lone capital marks an initial, and stays on it.
_STOP_AFTER_LETTER = regex.compile(
    r"(?r)(?<=[\p{Ll}\p{Lo}\p{Lm}]\p{M}*|(?:\p{Lu}\p{M}*){2})(?<!\p{ASCII})\.$"
)

_RUN = re.compile(r"\S+")
_OVERLONG_RUN = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARACTERS + 1},}}")
_LONG_RUN = re.compile(r"(?<!\S)\S{200,}")
_MOST_SIGNS = 64

# A stop such as 。 or ॥ ends a word whatever stands around it.
_BEFORE_SURE_STOP = regex.compile(r"(?V1)(?=[\p{SB=STerm}--\p{ASCII}])(?<!\p{GCB=Prepend})")
_IDEOGRAPH = r"[[\p{Line_Break=ID}\p{Line_Break=CJ}]&&\p{Lo}]"  # kana too
_BRACKET = r"[\p{Ps}\p{Pe}]"
_TERMINAL = r"\p{Terminal_Punctuation}"
_PICTURE = r"[\p{Extended_Pictographic}\p{Regional_Indicator}]"
# Emoji and punctuation that spaCy would leave on their neighbours.
_WORD_BY_ITSELF = regex.compile(
    rf"""(?V1x)
    (?={_PICTURE})\X
    | \p{{Emoji}} [ \p{{M}}]? \p{{Me}}                           # a keycap
    | [\p{{SB=STerm}}{_BRACKET}--\p{{ASCII}}]
    | [{_TERMINAL}--\p{{ASCII}}] (?!(?<=\d.)\d)                 # but not within a number
    | [\p{{Quotation_Mark}}--\p{{ASCII}}--\p{{WB=MidNumLet}}]   # no apostrophe,
      (?!(?<=[\p{{L}}\p{{M}}].)\p{{L}})                         # nor a mark within a word
    | [{_TERMINAL}{_BRACKET}\p{{Quotation_Mark}}]
      (?<!\.\.) (?!(?<=\.)\.)                                   # an ellipsis stays whole
      (?: (?<={_IDEOGRAPH}.) | (?={_IDEOGRAPH}) )
    | , (?<=[[\p{{L}}\p{{M}}]--\p{{ASCII}}].) (?=\p{{L}})       # where a space was forgotten
    | \. (?<=\p{{Ll}}\p{{M}}+.) (?=\p{{Lu}})
    """
)
_COMPOUND = regex.compile(r"(?<!\p{L})\p{L}++(?:[\p{Pd}\p{Quotation_Mark}]\p{L}+)+")
_ELISION = regex.compile(r"^\p{L}+\p{Quotation_Mark}")
# More letters than most words have. Line_Break=SA is Thai, Lao, Khmer, Burmese and their like.
_UNSPACED = regex.compile(rf"(?V1){_IDEOGRAPH}{{4}}|\p{{Line_Break=SA}}{{10}}")


class MissingSpacy(InputError):
    """spaCy is not installed, so that no language's rules will do."""


class OverlongWord(InputError):
    """`word` is the run of text that is too long."""

    word = ""


class WordRules:
    """spaCy's tokeniser for a language. `common_words` are its stop words, or else English ones."""

    def __init__(self, nlp: Any) -> None:
        self._spacy = spacy = nlp.tokenizer
        english = import_spacy().util.get_lang_class("en")
        self.common_words = nlp.Defaults.stop_words or english.Defaults.stop_words
        self.needs_spaces = hasattr(spacy, "suffix_search")  # The others are segmenters.
        if self.needs_spaces:
            spacy.suffix_search = partial(_find_suffix, spacy.suffix_search)
        self._words_in: dict[str, list[Offsets]] = {}
        self._characters_read = 0

    def words(self, text: str) -> list[Offsets]:
        """spaCy is slow, so it reads each distinct run once."""
        runs, at_once = split_at_spaces(text), None
        if not self.needs_spaces:  # Its words may hold spaces, so it reads long stretches singly.
            parts = constrained_batches(runs, _READ_AT_ONCE, get_len=_size, strict=False)
            runs, at_once = [(part[0][0], part[-1][1]) for part in parts], 1
        texts = [text[start:end] for start, end in runs]
        new = [run for run in dict.fromkeys(texts) if run not in self._words_in]
        for batch in constrained_batches(new, _READ_AT_ONCE, at_once, strict=False):
            self._read(batch)
        return [
            (shift + start, shift + end)
            for run, (shift, _) in zip(texts, runs)
            for start, end in self._words_in[run]
        ]

    def _read(self, runs: Sequence[str]) -> None:
        text = " ".join(runs)
        composed, positions = compose(blank_invisibles(text))
        split = _split_by_rules if self.needs_spaces else _split
        words = without_invisible_words(text, _in_original(split(self._spacy, composed), positions))
        starts = list(accumulate((len(run) + 1 for run in runs), initial=0))
        found: list[list[Offsets]] = [[] for _ in runs]
        for start, end in whole_graphemes(text, words):
            number = bisect(starts, start) - 1
            found[number].append((start - starts[number], end - starts[number]))
        self._words_in.update(zip(runs, found))
        self._characters_read += len(text)
        if self._characters_read > _MOST_REMEMBERED:
            check_language.cache_clear()


def _size(run: Offsets) -> int:
    return run[1] - run[0]


def split_at_spaces(text: str) -> list[Offsets]:
    """Each run of visible characters. One that is too long for a word is cut before its stops."""
    runs = list(whole_graphemes(text, map(re.Match.span, _RUN.finditer(blank_invisibles(text)))))
    if _OVERLONG_RUN.search(text):
        runs = [part for run in runs for part in _parts_of(text, *run)]
    return runs


def _parts_of(text: str, start: int, end: int) -> Iterator[Offsets]:
    stops = (stop.start() for stop in _BEFORE_SURE_STOP.finditer(text, start + 1, end))
    for first, last in pairwise([start, *stops, end]):
        if last - first > MAX_WORD_CHARACTERS:  # spaCy's rules take quadratic time on it.
            error = OverlongWord(
                f"{quoted(text[first:last])} runs for more than {MAX_WORD_CHARACTERS:,} characters "
                "with no space, the limit for a word. Shorten or remove it."
            )
            error.word = text[first:last]
            raise error
        yield first, last


def unspaced_warning(words: list[str], language: str) -> str | None:
    """What to tell the user if these are of a script without spaces, and the rules need spaces."""
    joined = " ".join(words)
    if joined.isascii() or not _UNSPACED.search(joined) or not rules_for(language).needs_spaces:
        return None
    return (
        f"{quoted(next(filter(_UNSPACED.search, words)))} is taken as one word, as the text has no "
        f"spaces. Name its language, such as zh, with {setting('language')}, or put spaces between "
        "its words."
    )


def _split(tokenizer: Any, text: str) -> list[Offsets]:
    tokens = tokenizer(text).to_array(["IDX", "LENGTH", "IS_SPACE"])
    starts, lengths, _ = tokens[tokens[:, 2] == 0].T
    return list(zip(starts.tolist(), (starts + lengths).tolist()))


def _split_by_rules(tokenizer: Any, text: str) -> list[Offsets]:
    text = _COMPOUND.sub(partial(_in_listed_case, tokenizer.rules), text)
    signs = () if text.isascii() else _WORD_BY_ITSELF.finditer(text)
    places = sorted({*(edge for sign in signs for edge in sign.span()), *_within_long_runs(text)})
    # A second space would be a token, after which spaCy stops caching words.
    cuts = [place for place in places if " " not in text[place - 1 : place + 1]]
    pieces = list(pairwise([0, *cuts, len(text)]))
    spaced = " ".join(text[start:end] for start, end in pieces)
    positions = list(chain.from_iterable(range(start, end + 1) for start, end in pieces))
    return _in_original(_split(tokenizer, spaced), positions)


def _in_original(words: list[Offsets], positions: Sequence[int]) -> list[Offsets]:
    return [
        (positions[start], positions[end])
        for start, end in words
        if positions[start] < positions[end]
    ]


def _in_listed_case(exceptions: Container[str], compound: regex.Match) -> str:
    """`Peut-être` in lower case, the only one in which spaCy knows it, also after `l'`."""
    word, lower = compound[0], compound[0].lower()
    rest = _ELISION.sub("", lower)
    is_listed = lower in exceptions or (rest in exceptions and not rest.isalpha())
    return lower if is_listed and word not in exceptions and len(lower) == len(word) else word


def _within_long_runs(text: str) -> Iterator[int]:
    """Where to cut long runs of signs: spaCy reads a run again for each sign that it strips."""
    for run in _LONG_RUN.finditer(text):
        places = range(run.start(), run.end())
        signs = [place for place in places if unicodedata.category(text[place])[0] in "PS"]
        yield from signs[_MOST_SIGNS::_MOST_SIGNS]


@cache
def check_language(language: str) -> WordRules:
    """Its rules. Raise InputError unless spaCy has some, and what they need is installed."""
    if importlib.util.find_spec("spacy") is None:
        raise MissingSpacy(
            "Splitting running text needs spaCy: pip install spacy. Or give words that are split "
            "already, as with --format lines."
        )
    try:
        return WordRules(import_spacy().blank(_SPACY_CODES.get(language, language)))
    except (ImportError, ValueError) as error:
        raise InputError(
            f"spaCy cannot tokenise the language {language!r} here. Use xx, its general rules, "
            f"with --language (`language` in a config). spaCy says: {error}"
        ) from None


def _find_suffix(spacy_search: Any, word: str) -> Any:
    """spaCy lists the letters that a stop may follow, and lacks marks and many scripts.

    As a suffix, the stop still stays on the language's abbreviations.
    """
    suffix = spacy_search(word)
    if suffix is None and word.endswith("."):
        return _STOP_AFTER_LETTER.match(word)
    return suffix


@cache
def _usable_language(language: str) -> str:
    """A model takes its language from its treebank, and UD has many more languages than spaCy."""
    try:
        check_language(language)
    except InputError as error:
        if language in _WRITTEN_WITHOUT_SPACES or isinstance(error, MissingSpacy):
            raise
        logger.warning(
            "spaCy has no usable rules for %r here, so its general ones split the text.", language
        )
        return "xx"
    return language


def rules_for(language: str) -> WordRules:
    """The language's, or the general ones if spaCy has none and they will do."""
    return check_language(_usable_language(language))
