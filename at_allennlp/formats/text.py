"""Running text."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby, pairwise

from at_allennlp.errors import InputError
from at_allennlp.formats.options import Reading, ReadOptions, TextSplitter
from at_allennlp.formats.source import Source, count_line_ends
from at_allennlp.sentence import MAX_WORD_CHARACTERS, Multiword, Sentence, check_limits
from at_allennlp.splitting.rules.sentences import Word, sentences_of
from at_allennlp.splitting.rules.words import (
    check_language,
    find_overlong_word,
    split_at_spaces,
    split_before_stops,
    tokenize,
    tokenizer_for,
    unspaced_warning,
)

__all__ = ["check_language", "one_sentence", "open_text", "read_text"]

logger = logging.getLogger(__name__)

# spaCy is quicker on short texts: it caches no more words of a text after its first exception.
_SLICE = re.compile(r".{1,2000}(?:\r{0,2}\n)?", re.DOTALL)
_SPACE = re.compile(r"\s")


def open_text(source: Source, options: ReadOptions) -> Reading:
    if options.needs_tags:
        raise InputError(f"{source.name}: the format text has no tags. Name another format.")
    if source.by_line:
        return Reading(source, "text", _each_line(source, options))
    sentences = read_text(source, options.language, options.splitter, options.split_at_lines)
    return Reading(source, "text", _with_spacing(sentences))


def _with_spacing(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    for sentence, following in pairwise(chain(sentences, [Sentence([], [])])):
        if sentence.offsets and following.offsets:
            sentence.touches_next = sentence.offsets[-1][1] == following.offsets[0][0]
        yield sentence


def read_text(
    source: Source,
    language: str,
    splitter: TextSplitter | None = None,
    split_at_lines: bool = False,
) -> Iterator[Sentence]:
    """By the splitter, or else by the language's rules. Offsets are the whole file's."""
    if splitter is None:
        yield from _by_rules(source, language, split_at_lines)
        return
    for sentence in splitter.sentences(_words(source, split_at_spaces), split_at_lines):
        check_limits(sentence.words, source.at(sentence.line))
        yield sentence


def one_sentence(text: str, language: str, splitter: TextSplitter | None = None) -> Sentence:
    """The words of a text that counts as one sentence, whatever its punctuation."""
    if splitter is None:
        tokens = tokenize(text, language)
        words = [word for word, _, _ in tokens]
        return Sentence(words, [None] * len(words), offsets=[token[1:] for token in tokens])
    runs = (Word(*run, line=1, attached=False) for run in split_at_spaces(text))
    words, multiwords = [], []
    offsets: list[tuple[int, int]] = []
    for part in splitter.sentences(runs):
        shift = len(words)
        multiwords += [Multiword(m.start + shift, m.end + shift, m.form) for m in part.multiwords]
        words += part.words
        offsets += part.offsets or ()
    return Sentence(words, [None] * len(words), offsets=offsets, multiwords=multiwords)


def _each_line(source: Source, options: ReadOptions) -> Iterator[Sentence]:
    """Each line is a sentence, and its offsets count from the line's start."""
    for number, line in enumerate(source.lines(), 1):
        try:
            sentence = one_sentence(line, options.language, options.splitter)
        except InputError as error:
            raise source.error(number, str(error)) from None
        check_limits(sentence.words, source.at(number))
        sentence.line = number
        yield sentence


def _by_rules(source: Source, language: str, split_at_lines: bool) -> Iterator[Sentence]:
    """Sentences end at final punctuation and at blank lines."""
    tokenizer_for(language)  # A missing one is no fault of any line.
    warning = None
    found = _words(source, partial(tokenize, language=language))
    parts: Iterable[Iterable[Word]] = [found]
    if split_at_lines:
        parts = (own for _, own in groupby(found, key=lambda word: word.line))
    for words in chain.from_iterable(map(sentences_of, parts)):
        texts = [word.text for word in words]
        offsets = [(word.start, word.end) for word in words]
        line = words[0].line
        if warning is None and (warning := unspaced_warning(texts, language)):
            logger.warning("%s: %s", source.at(line), warning)
        yield Sentence(texts, [None] * len(texts), line, offsets=offsets)


def _words(source: Source, split: Callable[[str], list[tuple[str, int, int]]]) -> Iterator[Word]:
    offset = 0
    line = 1
    attached = False
    for text in _whole_words(source):
        try:
            tokens = split(text)
        except InputError as error:
            before = text[: find_overlong_word(text) or 0]
            raise source.error(line + count_line_ends(before), str(error)) from None
        position = 0
        for word, start, end in tokens:
            gap = text[position:start]
            if gap == " ":
                attached = False
            elif _SPACE.search(gap):
                attached = False
                line += count_line_ends(gap)
            yield Word(word, offset + start, offset + end, line, attached)
            attached = True
            position = end
        if _SPACE.search(text, position):
            attached = False
            line += count_line_ends(text[position:])
        offset += len(text)


def _whole_words(source: Source) -> Iterator[str]:
    """The text in pieces that end between words, however long its lines are."""
    rest = ""
    for block in chain.from_iterable(map(_SLICE.findall, source.blocks())):
        text = rest + block
        rest = "" if text[-1].isspace() else text.rsplit(maxsplit=1)[-1]
        if len(rest) > MAX_WORD_CHARACTERS:
            rest = split_before_stops(rest)[-1]
        if len(rest) > MAX_WORD_CHARACTERS:
            rest = ""  # The tokeniser will refuse it.
        yield text[: len(text) - len(rest)]
    yield rest
