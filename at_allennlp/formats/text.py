"""Running text and pre-tokenised lines."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.column_layout import split_on_spaces
from at_allennlp.formats.sentence import MAX_WORD_CHARACTERS, Sentence, check_limits
from at_allennlp.formats.source import Source, count_line_ends

logger = logging.getLogger(__name__)

# Text with no full stops is cut at a line end after this many words, and anywhere at twice that.
_LONG_SENTENCE_WORDS = 250
# spaCy remembers every string it has seen, so a tokeniser is replaced when it has this many.
_MAX_REMEMBERED_STRINGS = 50_000
_OVERLONG_WORD = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARACTERS + 1}}}")
_LONG_RUN = re.compile(r"(?<!\S)\S{200,}")
_MOST_SIGNS = 64
_SPACY_CODES = {"no": "nb"}
_WRITTEN_WITHOUT_SPACES = ("ja", "th", "lzh", "yue")

_tokenizers: dict[str, Any] = {}


def tokenize(text: str, language: str = "xx") -> list[tuple[str, int, int]]:
    """Each word with its start and end, by spaCy's rules for the language."""
    overlong = _OVERLONG_WORD.search(text)
    if overlong:  # spaCy's rules take quadratic time on it.
        raise InputError(
            f"{quoted(overlong[0])} runs for more than {MAX_WORD_CHARACTERS:,} characters with no "
            "space, the limit for a word. Shorten or remove it."
        )
    composed, positions = _compose(text)
    tokens = []
    for first, last in pairwise([0, *_cuts(composed), len(composed)]):
        document = _tokenizer(language)(composed[first:last])
        for offset, length in document.to_array(["IDX", "LENGTH"]).tolist():
            start, end = first + offset, first + offset + length
            if positions:
                start, end = positions[start], positions[end]
            word = text[start:end]
            if word.strip():
                tokens.append((word, start, end))
    return tokens


def _cuts(text: str) -> Iterator[int]:
    """Where to cut long runs of signs: spaCy reads a run again for each sign that it strips."""
    for run in _LONG_RUN.finditer(text):
        places = range(run.start(), run.end())
        signs = [place for place in places if unicodedata.category(text[place])[0] in "PS"]
        yield from signs[_MOST_SIGNS::_MOST_SIGNS]


def check_language(language: str) -> None:
    """Raise InputError unless spaCy has rules for the language, and what they need is installed."""
    if language not in _tokenizers:
        import spacy

        try:
            _tokenizers[language] = spacy.blank(_SPACY_CODES.get(language, language)).tokenizer
        except (ImportError, ValueError) as error:
            raise InputError(
                f"spaCy cannot tokenise the language {language!r} here. Use xx, its general rules, "
                f"with --language (`language` in a config). spaCy says: {error}"
            ) from None


@cache
def _usable_language(language: str) -> str:
    """A model takes its language from its treebank, and UD has many more languages than spaCy."""
    try:
        check_language(language)
    except InputError:
        if language in _WRITTEN_WITHOUT_SPACES:
            raise
        logger.warning(
            "spaCy has no usable rules for %r here, so its general ones split the text.", language
        )
        return "xx"
    return language


def _tokenizer(language: str) -> Any:
    language = _usable_language(language)
    if (
        language in _tokenizers
        and len(_tokenizers[language].vocab.strings) > _MAX_REMEMBERED_STRINGS
    ):
        del _tokenizers[language]
    check_language(language)
    return _tokenizers[language]


def _compose(text: str) -> tuple[str, list[int] | None]:
    """The text in NFC, which spaCy's rules assume, and where its characters are in the original."""
    if unicodedata.is_normalized("NFC", text):
        return text, None
    pieces: list[str] = []
    starts: list[int] = []
    for position, character in enumerate(text):
        if pieces and not character.isascii():
            joined = unicodedata.normalize("NFC", pieces[-1] + character)
            if unicodedata.combining(character) or len(joined) == len(pieces[-1]):
                pieces[-1] = joined
                continue
        pieces.append(unicodedata.normalize("NFC", character))
        starts.append(position)
    positions = [start for piece, start in zip(pieces, starts, strict=True) for _ in piece]
    return "".join(pieces), [*positions, len(text)]


def read_lines(source: Source) -> Iterator[Sentence]:
    """A sentence a line, words between spaces or tabs. An empty line is an empty sentence."""
    for number, line in enumerate(source.lines(), 1):
        words = split_on_spaces(line.rstrip("\r\n"))
        check_limits(words, source.at(number))
        yield Sentence(words, [None] * len(words), number)


def read_text(source: Source, language: str) -> Iterator[Sentence]:
    """Sentences end at final punctuation and at blank lines. Offsets are the whole file's."""
    _usable_language(language)
    full_stops = _full_stops()
    sentence = Sentence([], [])
    offsets: list[tuple[int, int]] = []
    stopped = False
    previous_line = 1
    for word, start, end, line in _words(source, language):
        if sentence.words:
            line_ends = line - previous_line
            if (
                line_ends > 1
                or (stopped and not _closes(word, attached=start == offsets[-1][1]))
                or len(offsets) >= _LONG_SENTENCE_WORDS * (1 if line_ends else 2)
            ):
                yield sentence
                sentence = Sentence([], [])
        if not sentence.words:
            offsets = sentence.offsets = []
            sentence.line = line
            stopped = False
        sentence.words.append(word)
        sentence.tags.append(None)
        offsets.append((start, end))
        stopped = word in full_stops or (stopped and word not in ",;:")
        previous_line = line
    if sentence.words:
        yield sentence


@cache
def _full_stops() -> frozenset[str]:
    from spacy.pipeline import Sentencizer

    return frozenset(Sentencizer.default_punct_chars)


def _closes(word: str, attached: bool) -> bool:
    """Whether a word after a full stop still belongs to that sentence."""
    category = unicodedata.category(word[0])
    if attached:
        return category[0] == "P" and category != "Ps"
    return category in ("Pe", "Pf") or word in _full_stops()


def _words(source: Source, language: str) -> Iterator[tuple[str, int, int, int]]:
    """Word, start, end and line."""
    offset = 0
    line = 1
    for text in _whole_words(source):
        try:
            tokens = tokenize(text, language)
        except InputError as error:
            overlong = _OVERLONG_WORD.search(text)
            before = text[: overlong.start()] if overlong else ""
            raise source.error(line + count_line_ends(before), str(error)) from None
        position = 0
        for word, start, end in tokens:
            gap = text[position:start]
            if gap != " ":
                line += count_line_ends(gap)
            yield word, offset + start, offset + end, line
            position = end
        line += count_line_ends(text[position:])
        offset += len(text)


def _whole_words(source: Source) -> Iterator[str]:
    """The text in pieces that end between words, however long its lines are."""
    rest = ""
    for block in source.blocks():
        text = rest + block
        rest = "" if text[-1].isspace() else text.rsplit(maxsplit=1)[-1]
        if len(rest) > MAX_WORD_CHARACTERS:
            rest = ""  # The tokeniser will refuse it.
        yield text[: len(text) - len(rest)]
    yield rest
