"""spaCy's tokeniser for each language."""

import importlib.util
import logging
from functools import cache, partial
from typing import Any

import regex

from at_allennlp.errors import InputError

logger = logging.getLogger(__name__)

# spaCy remembers every string it has seen, so a tokeniser is replaced when it has this many.
_MAX_REMEMBERED_STRINGS = 50_000
_SPACY_CODES = {"no": "nb"}
_WRITTEN_WITHOUT_SPACES = ("ja", "th", "lzh", "yue")
# As in spaCy, a stop after a lone capital marks an initial, and stays on it.
_STOP_AFTER_LETTER = regex.compile(
    r"(?r)(?<=[\p{Ll}\p{Lo}\p{Lm}]\p{M}*|(?:\p{Lu}\p{M}*){2})(?<!\p{ASCII})\.$"
)

_tokenizers: dict[str, Any] = {}


class MissingSpacy(InputError):
    """spaCy is not installed, so that no language's rules will do."""


def check_language(language: str) -> None:
    """Raise InputError unless spaCy has rules for the language, and what they need is installed."""
    if language in _tokenizers:
        return
    if importlib.util.find_spec("spacy") is None:
        raise MissingSpacy(
            "Splitting running text needs spaCy: pip install spacy. Or give words that are split "
            "already, as with --format lines."
        )
    import spacy

    try:
        tokenizer = spacy.blank(_SPACY_CODES.get(language, language)).tokenizer
    except (ImportError, ValueError) as error:
        raise InputError(
            f"spaCy cannot tokenise the language {language!r} here. Use xx, its general rules, "
            f"with --language (`language` in a config). spaCy says: {error}"
        ) from None
    if needs_spaces(tokenizer):
        tokenizer.suffix_search = partial(_find_suffix, tokenizer.suffix_search)
    _tokenizers[language] = tokenizer


def needs_spaces(tokenizer: Any) -> bool:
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


def tokenizer_for(language: str) -> Any:
    """The language's tokeniser, or the general one if spaCy has none and that will do."""
    language = _usable_language(language)
    if (
        language in _tokenizers
        and len(_tokenizers[language].vocab.strings) > _MAX_REMEMBERED_STRINGS
    ):
        del _tokenizers[language]
    check_language(language)
    return _tokenizers[language]
