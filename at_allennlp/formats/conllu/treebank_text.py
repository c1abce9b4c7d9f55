"""A treebank as it was written: its tokens, the spaces between them, and its paragraphs."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from conllu.parser import DEFAULT_FIELDS

from at_allennlp.formats.conllu.lines import fields_of, open_conllu
from at_allennlp.formats.options import ReadOptions, TagUse
from at_allennlp.formats.reading import format_of
from at_allennlp.formats.source import BOM, PathLike, open_source
from at_allennlp.sentence import UNKNOWN_TAG, Sentence

_TEXT = re.compile(r"# ?text ?=(.*)")
_NEW_PARAGRAPH = re.compile(r"# ?new(par|doc)\b")
_RANGE = re.compile(r"(\d+)-(\d+)")


class Token(NamedTuple):
    """`du` is one token, with the words `de` and `le`. `upos` is its first word's."""

    form: str
    words: Sequence[str]
    space_after: bool
    upos: str


class WrittenSentence(NamedTuple):
    """`has_spacing` says whether the file records where its spaces were."""

    tokens: list[Token]
    starts_paragraph: bool
    has_spacing: bool

    @property
    def words(self) -> list[str]:
        return [word for token in self.tokens for word in token.words]


def read_written(path: PathLike, encoding: str = "utf-8") -> list[WrittenSentence]:
    """All the sentences, or none if the file is no CoNLL-U or never records its spacing."""
    with open_source(path, encoding) as source:
        if format_of(source, ReadOptions()) != "conllu":
            return []
        reading = open_conllu(source, ReadOptions(tag_use=TagUse.UNWANTED))
        names = [name.lower() for name in reading.headings or DEFAULT_FIELDS]
        written = [_as_written(each, names) for each in reading.sentences if each.words]
    return written if any(sentence.has_spacing for sentence in written) else []


def text_of(sentences: Iterable[WrittenSentence]) -> str:
    """Running text, with a blank line before each new paragraph."""
    pieces: list[str] = []
    for sentence in sentences:
        if sentence.starts_paragraph and pieces:
            pieces.append("\n\n")
        pieces += [token.form + " " * token.space_after for token in sentence.tokens]
    return "".join(pieces)


def _as_written(sentence: Sentence, names: Sequence[str]) -> WrittenSentence:
    lines = [line.lstrip(BOM) for line in sentence.source_lines]
    rows = [dict(zip(names, fields_of(line))) for line in lines]
    ranges = {}
    for row in rows:
        if match := _RANGE.fullmatch(row.get("id", "")):
            ranges[int(match[1]) - 1] = int(match[2]), row
    tokens, start = [], 0
    while start < len(sentence.words):
        end, row = ranges.get(start, (0, {}))
        form = row.get("form", "")
        if end <= start + 1 or not form.strip():
            end, row, form = start + 1, rows[sentence.word_rows[start]], sentence.words[start]
        is_joined = "SpaceAfter=No" in row.get("misc", "").strip().split("|")
        upos = rows[sentence.word_rows[start]].get("upos", UNKNOWN_TAG)
        tokens.append(Token(form, sentence.words[start:end], not is_joined, upos))
        start = end
    text = next((match[1] for match in map(_TEXT.match, lines) if match), None)
    spaced = text and _spaced_as_in(text.strip(), tokens)
    has_spacing = bool(spaced) or not all(token.space_after for token in tokens)
    return WrittenSentence(spaced or tokens, any(map(_NEW_PARAGRAPH.match, lines)), has_spacing)


def _spaced_as_in(text: str, tokens: Sequence[Token]) -> list[Token] | None:
    """None if the text is not made of these tokens."""
    spaced = []
    for token in tokens:
        if not text.startswith(token.form):
            return None
        rest = text[len(token.form) :]
        spaced.append(token._replace(space_after=rest[0].isspace()) if rest else token)
        text = rest.lstrip()
    return None if text else spaced
