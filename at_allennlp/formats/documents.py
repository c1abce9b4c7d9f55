"""Whole texts as a stream of their sentences."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from more_itertools import ichunked, peekable, sliced

from at_allennlp.errors import InputError
from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.passages import in_passages, with_document_starts
from at_allennlp.formats.source import BOM, MAX_LINE_CHARACTERS, Source, count_line_ends
from at_allennlp.formats.text import read_text
from at_allennlp.sentence import Sentence

_BLOCK_CHARACTERS = 1 << 16
_DOCUMENTS_AT_ONCE = 1_000


@dataclass(slots=True)
class Document(Sentence):
    """A text that has no words yet. `name` is what messages call it."""

    text: str = ""
    name: str = ""


def check_length(text: str, place: str = "") -> None:
    if len(text) > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{place}the text has more than {MAX_LINE_CHARACTERS:,} characters, the limit for one "
            "document. Cut it up, or tag it as a .txt file with --output-format jsonl."
        )


def documents_of(reading: Reading) -> Iterable[Sentence]:
    """A file of running text is one document, and any other has its own."""
    source, text = reading.source, ""
    if reading.format != "text" or source.by_line:
        return reading.sentences
    for block in source.blocks():
        text += block
        check_length(text, f"{source.name}: ")
    return [Document([], [], 1, record={"file": source.name}, text=text, name=source.name)]


class _Paragraphs(Source):
    """Documents as one text, since a splitter is far quicker on that than on each by itself."""

    def __init__(self, documents: Iterable[Document]) -> None:
        super().__init__(io.BytesIO(), "")
        self._documents = documents
        self.waiting: deque[tuple[Document, int, int]] = deque()  # with its offset and its line

    def blocks(self) -> Iterator[str]:
        offset, line = 0, 1
        for document in self._documents:
            self.waiting.append((document, offset, line))
            # Each stand-in is one character, so the offsets hold.
            text = document.text.lstrip(BOM).rjust(len(document.text)).replace("\0", " ")
            text = text.encode(errors="replace").decode() + "\n\n"
            offset, line = offset + len(text), line + count_line_ends(text)
            yield from sliced(text, _BLOCK_CHARACTERS)

    def at(self, line: int) -> str:
        document, _, first = next(each for each in reversed(self.waiting) if each[2] <= line)
        return f"{document.name}, line {line - first + 1}"


def split_documents(
    sentences: Iterable[Sentence], options: ReadOptions, with_neighbours: bool
) -> Iterator[Sentence]:
    """Each `Document` comes after its own sentences, whose offsets count in its text."""
    for are_documents, run in groupby(sentences, lambda each: isinstance(each, Document)):
        if not are_documents:
            yield from run
            continue
        # In parts, or a search for the next sentence would hold any number of empty documents.
        for part in ichunked(run, _DOCUMENTS_AT_ONCE):
            yield from _split(_Paragraphs(part), options, with_neighbours)  # type: ignore[arg-type]


def _split(
    source: "_Paragraphs", options: ReadOptions, with_neighbours: bool
) -> Iterator[Sentence]:
    found = peekable(read_text(source, options.language, options.splitter, options.split_at_lines))
    while found or source.waiting:
        document, start, _ = source.waiting[0]
        own = with_document_starts(_within(document, start, found), is_one=True)
        yield from in_passages(own) if with_neighbours else own
        yield source.waiting.popleft()[0]


def _within(document: Document, start: int, found: peekable) -> Iterator[Sentence]:
    while found and found.peek().offsets[0][0] < start + len(document.text):
        sentence = next(found)
        sentence.offsets = [(first - start, last - start) for first, last in sentence.offsets]
        sentence.line, sentence.document = document.line, document
        yield sentence
