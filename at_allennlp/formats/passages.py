"""A file's documents, cut into sentences, and into passages that a model may read together."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.sentence import Sentence
from at_allennlp.splitting.rules.sentences import sentence_ends

_PASSAGE_WORDS = 200
# A text up to this many words stays whole: it may be one sentence, which the rules would miscut.
_LONGEST_WHOLE_TEXT = 60
_NEW_DOCUMENT = re.compile(r'\ufeff?("?-DOCSTART-|#begin document|# ?newdoc\b)')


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


def likeness(sentence: Sentence) -> str:
    """The same for a sentence and its copies."""
    return unicodedata.normalize("NFC", " ".join(sentence.words)).casefold()


def _has_marker(lines: Sequence[str]) -> bool:
    return any(map(_NEW_DOCUMENT.match, lines))


def _joined(sentences: list[Sentence]) -> list[Sentence]:
    passage, start = tuple(word for sentence in sentences for word in sentence.words), 0
    for sentence in sentences:
        sentence.words = WordsInPassage(passage, start, len(sentence.words))
        start += len(sentence.words)
    return sentences


def sentences_in(document: Sentence) -> list[Sentence]:
    """Whole documents would give training few steps to learn in."""
    starts = sentence_starts(document)
    if len(starts) == 1:
        return [document]
    record = document.record or {}
    return [
        Sentence(
            document.words[part],
            document.tags[part],
            document.line,
            offsets=document.offsets and document.offsets[part],
            record={"id": record["id"]} if "id" in record else {},
            columns={name: values[part] for name, values in document.columns.items()},
        )
        for part in map(slice, starts, [*starts[1:], None])
    ]


def sentence_starts(document: Sentence) -> Sequence[int]:
    """As the file states them, or else by the rules. No cut of theirs falls inside a span."""
    text, offsets = document.text, document.offsets
    if document.starts or text is None or offsets is None or len(offsets) <= _LONGEST_WHOLE_TEXT:
        return document.starts or [0]
    inside = {
        position
        for span in extract_spans(document.tags)
        for position in range(span.start + 1, span.end)
    }
    return [start for start in [0, *sentence_ends(text, offsets)[:-1]] if start not in inside]
