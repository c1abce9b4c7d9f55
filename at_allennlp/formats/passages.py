"""A file's documents, cut into passages: runs of sentences that a model may read together."""

import re
from collections.abc import Iterable, Iterator, Sequence

from at_allennlp.sentence import Sentence

_PASSAGE_WORDS = 200
_NEW_DOCUMENT = re.compile(r'^\ufeff?("?-DOCSTART-|#begin document|# ?newdoc\b)', re.MULTILINE)


class WordsInPassage(list[str]):
    """A sentence's words, which also know the `passage` that holds them from `start` on.

    As a list, it passes unchanged through all that has no use for neighbouring sentences.
    """

    __slots__ = ("passage", "start")

    def __init__(self, passage: Sequence[str], start: int, length: int) -> None:
        super().__init__(passage[start : start + length])
        self.passage, self.start = passage, start


def with_document_starts(sentences: Iterable[Sentence], is_one: bool) -> Iterator[Sentence]:
    """Marks the first sentence after each marker, or the very first if the file `is_one`."""
    is_due = is_one
    for sentence in sentences:
        lines, rows = sentence.source_lines, sentence.word_rows
        is_due = is_due or _has_marker(lines[: rows[0]] if rows else lines)
        if sentence.words:
            sentence.starts_document = is_due
            is_due = bool(rows) and _has_marker(lines[rows[-1] + 1 :])
        yield sentence


def in_passages(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """The same sentences. Those within a document get `WordsInPassage` as their words."""
    held: list[Sentence] = []
    size, is_in_document = 0, False
    for sentence in sentences:
        is_in_document = is_in_document or sentence.starts_document
        if sentence.starts_document or size + len(sentence.words) > _PASSAGE_WORDS:
            yield from _joined(held)
            held, size = [], 0
        if is_in_document:
            held.append(sentence)
            size += len(sentence.words)
        else:
            yield sentence
    yield from _joined(held)


def _has_marker(lines: Sequence[str]) -> bool:
    return _NEW_DOCUMENT.search("".join(lines)) is not None


def _joined(sentences: list[Sentence]) -> list[Sentence]:
    passage, start = tuple(word for sentence in sentences for word in sentence.words), 0
    for sentence in sentences:
        sentence.words = WordsInPassage(passage, start, len(sentence.words))
        start += len(sentence.words)
    return sentences
