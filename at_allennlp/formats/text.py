"""Running text."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from at_allennlp.errors import InputError
from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.source import Source, count_line_ends
from at_allennlp.sentence import Multiword, Sentence, check_limits
from at_allennlp.splitting.rules.words import OverlongWord, check_language, unspaced_warning
from at_allennlp.splitting.splitter import TextSplitter

__all__ = ["check_language", "one_sentence", "open_text", "read_text"]

logger = logging.getLogger(__name__)

_RULES = TextSplitter()
_BLOCK = 60_000  # characters that are split at once
_MARGIN = 100  # What follows a block could still change how this many are split.
_PARAGRAPH = re.compile(r"\n\s*\n\s*")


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
    splitter = splitter or _RULES
    has_warned = splitter.is_learnt
    for sentence in _in_blocks(source, language, splitter, split_at_lines):
        check_limits(sentence.words, source.at(sentence.line))
        if not has_warned and (warning := unspaced_warning(sentence.words, language)):
            logger.warning("%s: %s", source.at(sentence.line), warning)
            has_warned = True
        yield sentence


def _in_blocks(
    source: Source, language: str, splitter: TextSplitter, split_at_lines: bool
) -> Iterator[Sentence]:
    """The last sentences of a block are split again with the next."""
    text, shift, line, enough = "", 0, 1, _BLOCK
    ready: list[Sentence] = []
    for block in chain(source.blocks(), [""]):
        text += block
        if block and len(text) < enough:
            continue
        try:
            begun = splitter.sentences(text, language, split_at_lines)
            yield from ready  # A learnt splitter works on meanwhile.
            sentences, ready = list(begun), []
        except OverlongWord as error:
            before = text.partition(error.word)[0]
            raise source.error(line + count_line_ends(before), str(error)) from None
        offsets = [sentence.offsets or [] for sentence in sentences]
        starts = [own[0][0] for own in offsets]
        settled = _settled(text, starts) if block else len(text)
        for sentence, own, (previous, start) in zip(sentences, offsets, pairwise([0, *starts])):
            line += count_line_ends(text[previous:start])
            if start >= settled:
                break
            sentence.line = line
            sentence.offsets = [(first + shift, last + shift) for first, last in own]
            ready.append(sentence)
        text, shift = text[settled:], shift + settled
        enough = max(_BLOCK, 2 * len(text))
    yield from ready


def _settled(text: str, starts: list[int]) -> int:
    """The start of a late sentence; if possible a paragraph's, which owes nothing to the last."""
    if not starts:
        return 0
    paragraphs = [found.end() for found in _PARAGRAPH.finditer(text, len(text) // 2)]
    limit = max(paragraphs, default=len(text) - _MARGIN)
    return max((start for start in starts if start <= limit), default=starts[0])


def one_sentence(text: str, language: str, splitter: TextSplitter | None = None) -> Sentence:
    """The words of a text that counts as one sentence, whatever its punctuation."""
    words: list[str] = []
    multiwords = []
    offsets: list[tuple[int, int]] = []
    for part in (splitter or _RULES).sentences(text, language):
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
        except OverlongWord as error:
            raise source.error(number, str(error)) from None
        check_limits(sentence.words, source.at(number))
        sentence.line = number
        yield sentence
