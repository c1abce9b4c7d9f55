"""Words, by spaCy's rules. Those rest on lists of characters, so Unicode's properties help them.

spaCy reads a copy of the text that is easier to split, and the words are cut from the original.
"""

import importlib.util
import logging
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from functools import cache, partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import regex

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

# A tokeniser remembers all that it has read, so it is replaced after this many distinct runs.
_MAX_REMEMBERED_RUNS = 100_000
_SPACY_CODES = {"no": "nb"}
_WRITTEN_WITHOUT_SPACES = ("ja", "th", "lzh", "yue")
# As in spaCy, a stop after a lone capital marks an initial, and stays on it.
_STOP_AFTER_LETTER = regex.compile(
    r"(?r)(?<=[\p{Ll}\p{Lo}\p{Lm}]\p{M}*|(?:\p{Lu}\p{M}*){2})(?<!\p{ASCII})\.$"
)


class _Tokenizer(NamedTuple):
    spacy: Any
    words_in_runs: dict[str, list[Offsets]]  # of all that it has read


_tokenizers: dict[str, _Tokenizer] = {}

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
_ATTACHED_SIGN = regex.compile(r"[\p{P}\p{S}\p{Me}](?!(?<= .) )")
_WORD_BY_ITSELF = regex.compile(
    rf"""(?V1x)
    (?={_PICTURE})\X
    | (?<=(?P<key>\p{{Emoji}})[ \p{{M}}]?) \p{{Me}}            # a keycap, known by its end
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
_LINK = r"[\p{Pd}\p{Quotation_Mark}]"
# It starts at the link and looks back, which is quicker than a try at each word.
_COMPOUND = regex.compile(rf"{_LINK}(?<=(?P<head>\p{{L}}+).)\p{{L}}+(?:{_LINK}\p{{L}}+)*")
_ELISION = regex.compile(r"^\p{L}+\p{Quotation_Mark}")
# More letters than most words have. Line_Break=SA is Thai, Lao, Khmer, Burmese and their like.
_UNSPACED = regex.compile(rf"(?V1){_IDEOGRAPH}{{4}}|\p{{Line_Break=SA}}{{10}}")


class MissingSpacy(InputError):
    """spaCy is not installed, so that no language's rules will do."""


def words_of(text: str, language: str = "xx") -> list[Offsets]:
    """By spaCy's rules for the language. They are slow, so they read each distinct run once."""
    tokenizer, remembered = tokenizer_for(language)
    runs = split_at_spaces(text)
    texts = [text[start:end] for start, end in runs]
    new = [run for run in dict.fromkeys(texts) if run not in remembered]
    starts = list(accumulate((len(run) + 1 for run in new), initial=0))
    found: list[list[Offsets]] = [[] for _ in new]
    for start, end in _tokenize(" ".join(new), tokenizer) if new else ():
        number = bisect_right(starts, start) - 1
        found[number].append((start - starts[number], end - starts[number]))
    remembered.update(zip(new, found))
    return [
        (shift + start, shift + end)
        for run, (shift, _) in zip(texts, runs)
        for start, end in remembered[run]
    ]


def _tokenize(text: str, tokenizer: Any) -> Iterable[Offsets]:
    composed, positions = compose(blank_invisibles(text))
    if _needs_spaces(tokenizer):
        words = _in_original(_split_by_rules(tokenizer, composed), positions)
    else:
        words = _in_original(_split(tokenizer, composed), positions)
        words = without_invisible_words(text, words)
    return whole_graphemes(text, words)


def split_at_spaces(text: str) -> list[Offsets]:
    """Each run of visible characters."""
    _refuse_overlong_word(text)  # spaCy's rules take quadratic time on it.
    return list(whole_graphemes(text, map(re.Match.span, _RUN.finditer(blank_invisibles(text)))))


@cache
def common_words(language: str) -> Container[str]:
    """spaCy's stop words. Its general rules have none, and so borrow those of English."""
    code = _usable_language(language)
    found = import_spacy().util.get_lang_class(_SPACY_CODES.get(code, code)).Defaults.stop_words
    return found or common_words("en")


def _refuse_overlong_word(text: str) -> None:
    overlong = find_overlong_word(text)
    if overlong is not None:
        raise InputError(
            f"{quoted(text[overlong:])} runs for more than {MAX_WORD_CHARACTERS:,} characters with "
            "no space, the limit for a word. Shorten or remove it."
        )


def find_overlong_word(text: str) -> int | None:
    """Where the first run starts that is too long for a word."""
    for run in _OVERLONG_RUN.finditer(text):
        start = run.start()
        for part in split_before_stops(run[0]):
            if len(part) > MAX_WORD_CHARACTERS:
                return start
            start += len(part)
    return None


def split_before_stops(run: str) -> list[str]:
    """Text without spaces, in parts that hold whole words."""
    return _BEFORE_SURE_STOP.split(run)


def unspaced_warning(words: list[str], language: str) -> str | None:
    """What to tell the user if these are of a script without spaces, and the rules need spaces."""
    joined = " ".join(words)
    if joined.isascii() or not _UNSPACED.search(joined):
        return None
    if not _needs_spaces(tokenizer_for(language).spacy):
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
    text = _in_listed_case(text, tokenizer.rules)
    places = sorted({*_around_signs(text), *_within_long_runs(text)})
    # A second space would be a token, after which spaCy stops caching words.
    cuts = [place for place in places if " " not in text[place - 1 : place + 1]]
    if not cuts:
        return _split(tokenizer, text)
    pieces = list(pairwise([0, *cuts, len(text)]))
    spaced = " ".join(text[start:end] for start, end in pieces)
    positions = list(chain.from_iterable(range(start, end + 1) for start, end in pieces))
    return _in_original(_split(tokenizer, spaced), positions)


def _in_original(words: list[Offsets], positions: list[int] | None) -> list[Offsets]:
    if positions is None:
        return words
    return [
        (positions[start], positions[end])
        for start, end in words
        if positions[start] < positions[end]
    ]


def _in_listed_case(text: str, exceptions: Container[str]) -> str:
    """The text with `Peut-être` in lower case, the only one in which spaCy knows it."""
    pieces: list[str] = []
    copied = 0
    for compound in _COMPOUND.finditer(text):
        start, end = compound.start("head"), compound.end()
        word = text[start:end]
        lower = word.lower()
        if word not in exceptions and len(lower) == len(word) and _is_listed(lower, exceptions):
            pieces += text[copied:start], lower
            copied = end
    return "".join(pieces) + text[copied:]


def _is_listed(compound: str, exceptions: Container[str]) -> bool:
    """It may follow an elided word, as in `l'après-midi`."""
    rest = _ELISION.sub("", compound)
    return compound in exceptions or (rest in exceptions and not rest.isalpha())


def _around_signs(text: str) -> Iterator[int]:
    """Where to cut around emoji and punctuation that spaCy would leave on their neighbours."""
    if text.isascii():
        return
    end = 0
    while sign := _ATTACHED_SIGN.search(text, end):  # far quicker than every rule at each letter
        word = _WORD_BY_ITSELF.match(text, sign.start())
        end = (word or sign).end()
        if word:
            yield word.start("key") if word["key"] else word.start()
            yield end


def _within_long_runs(text: str) -> Iterator[int]:
    """Where to cut long runs of signs: spaCy reads a run again for each sign that it strips."""
    for run in _LONG_RUN.finditer(text):
        places = range(run.start(), run.end())
        signs = [place for place in places if unicodedata.category(text[place])[0] in "PS"]
        yield from signs[_MOST_SIGNS::_MOST_SIGNS]


def check_language(language: str) -> None:
    """Raise InputError unless spaCy has rules for the language, and what they need is installed."""
    if language in _tokenizers:
        return
    if importlib.util.find_spec("spacy") is None:
        raise MissingSpacy(
            "Splitting running text needs spaCy: pip install spacy. Or give words that are split "
            "already, as with --format lines."
        )
    spacy = import_spacy()
    try:
        tokenizer = spacy.blank(_SPACY_CODES.get(language, language)).tokenizer
    except (ImportError, ValueError) as error:
        raise InputError(
            f"spaCy cannot tokenise the language {language!r} here. Use xx, its general rules, "
            f"with --language (`language` in a config). spaCy says: {error}"
        ) from None
    if _needs_spaces(tokenizer):
        tokenizer.suffix_search = partial(_find_suffix, tokenizer.suffix_search)
    _tokenizers[language] = _Tokenizer(tokenizer, {})


def _needs_spaces(tokenizer: Any) -> bool:
    """Whether it strips signs from spaced words. The others are segmenters, as for Chinese."""
    return hasattr(tokenizer, "suffix_search")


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


def tokenizer_for(language: str) -> _Tokenizer:
    """The language's tokeniser, or the general one if spaCy has none and that will do."""
    language = _usable_language(language)
    if language in _tokenizers and len(_tokenizers[language].words_in_runs) > _MAX_REMEMBERED_RUNS:
        del _tokenizers[language]
    check_language(language)
    return _tokenizers[language]
