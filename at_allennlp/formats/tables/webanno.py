"""WebAnno TSV 3, as WebAnno and INCEpTION export it. One feature of one span layer is read."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.labels.character_spans import lay_spans
from at_allennlp.formats.labels.schemes import Span
from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.source import BOM, Source
from at_allennlp.formats.tables.headings import column_index, is_name, listed
from at_allennlp.formats.tables.rows import is_in_quotes, unquote, without_needed_quotes
from at_allennlp.sentence import Sentence, check_limits

_FIRST_COLUMNS = ["id", "offsets", "word"]
_PLAIN_LAYERS = ("POS", "Lemma")  # They have a value for each word, and no spans.
_ROW = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d+)-(\d+)\t.")
_STACKED = re.compile(r"(?:\\.|[^|\\])+")
_VALUE = re.compile(r"((?:\\.|[^\\])*?)(?:\[(\d+)\])?")
_ESCAPE = re.compile(r"\\(.)")


class _TokenRow(NamedTuple):
    line: int
    sentence: str
    is_part: bool  # of the word above, where a span ends inside it
    begin: int  # in UTF-16 units, as Java counts
    end: int
    fields: list[str]


def is_webanno(source: Source) -> bool:
    return source.first_line.lstrip('"').startswith("#FORMAT=WebAnno")


def open_webanno(source: Source, options: ReadOptions) -> Reading:
    try:
        if not re.match(r'"?#FORMAT=WebAnno TSV 3[.\d]*"?$', source.first_line):
            raise InputError(
                "this does not start as WebAnno TSV 3 does. Export it again as WebAnno TSV 3, or "
                "as CoNLL 2002."
            )
        headings = _FIRST_COLUMNS + _span_features(source)
        index = _tag_index(headings, options)
    except InputError as error:
        raise source.error(1, str(error)) from None
    groups = groupby(_rows(source, index), key=lambda row: row.sentence)
    sentences = (_sentence(list(rows), source, headings, index) for _, rows in groups)
    return Reading(source, "webanno", sentences, headings=headings)


def _span_features(source: Source) -> list[str]:
    """Names such as NamedEntity.value. Span layers come before those of chains and relations."""
    names = []
    for line in source.head.values():
        if (content := line.strip('"\t\r\n ')).startswith("#T_SP="):
            layer, *features = content.removeprefix("#T_SP=").split("|")
            layer = layer.rpartition(".")[2]
            names += [f"{layer}.{feature}" for feature in features if feature] or [layer]
    return names


def _tag_index(headings: list[str], options: ReadOptions) -> int | None:
    features = headings[len(_FIRST_COLUMNS) :]
    candidates = features
    if is_name(choice := options.tag_column):  # A layer's name or a feature's may be enough.
        candidates = [name for name in features if choice in name.split(".")]
    if len({name.partition(".")[0] for name in candidates}) == 1:
        candidates = [
            name for name in candidates if name.endswith((".value", ".PosValue"))
        ] or candidates
    if len(candidates) == 1 and (choice is None or is_name(choice)):
        return headings.index(candidates[0])
    if choice is not None:
        return column_index(choice, headings, "tag_column")
    if features and options.keeps_tags:
        raise InputError(
            f"any of {listed(features)} could hold the tags of this WebAnno TSV file. Say which "
            f"with {setting('tag_column')}."
        )
    return None


def _rows(source: Source, index: int | None) -> Iterator[_TokenRow]:
    for number, line in enumerate(source.lines(), 1):
        content = line.lstrip(BOM).rstrip("\r\n")
        if not content.strip('"\t ') or content.lstrip('"').startswith("#"):
            continue
        fields = [field.strip(" ") or field for field in content.split("\t")]
        fields = list(map(unquote if is_in_quotes(fields[0]) else without_needed_quotes, fields))
        match = _ROW.match("\t".join(fields))
        if not match or len(fields) <= (index or 0):
            raise source.error(
                number,
                f"{quoted(content)} is no row of WebAnno TSV, which has an id such as 1-2, offsets "
                "such as 0-4, the word and its annotations, with tabs between them. A spreadsheet "
                "turns the first two into dates. Export the file again.",
            )
        yield _TokenRow(number, match[1], bool(match[2]), int(match[3]), int(match[4]), fields)


def _sentence(
    rows: list[_TokenRow], source: Source, headings: list[str], index: int | None
) -> Sentence:
    whole = [row for row in rows if not row.is_part]
    words = list(map(_word, whole))
    where = source.at(rows[0].line)
    check_limits(words, where)
    sentence = Sentence(words, [None] * len(words), rows[0].line)
    if index is None:
        return sentence
    layer = headings[index].partition(".")[0]
    if layer in _PLAIN_LAYERS:
        values = (_annotations(row.fields[index]) for row in whole)
        sentence.tags = [found[0][0] or None if found else None for found in values]
        return sentence

    text, offsets = "", []
    spans: dict[object, Span] = {}
    word_begin, word_start = 0, 0
    for row in rows:
        if row.is_part:
            word = text[word_start:]
            start = word_start + _characters_in(word, row.begin - word_begin)
            end = word_start + _characters_in(word, row.end - word_begin)
        else:
            text += " " if text else ""
            word_begin, word_start = row.begin, len(text)
            text += _word(row)
            start, end = word_start, len(text)
            offsets.append((start, end))
        for label, span_id in _annotations(row.fields[index]):
            key = span_id or object()  # Rows with the same id form one span.
            earlier = spans.get(key, Span("", start, end))
            spans[key] = Span(label or layer, min(start, earlier.start), max(end, earlier.end))
    spaced = Sentence(words, [], offsets=offsets, text=text)
    lay_spans(spaced, spans.values(), partial(source.note, where))
    return Sentence(spaced.words, spaced.tags, sentence.line)


def _word(row: _TokenRow) -> str:
    """WebAnno does not escape this column, though other writers do. The offsets tell which."""
    word = row.fields[2]
    return word if len(word.encode("utf-16-le")) <= 2 * (row.end - row.begin) else _unescaped(word)


def _annotations(field: str) -> list[tuple[str, str | None]]:
    """Each one's value and id. `_` is no annotation, and `*` is one without a value."""
    matches = (_VALUE.fullmatch(each) for each in _STACKED.findall(field.strip()) if each != "_")
    return [("" if m[1] == "*" else _unescaped(m[1]), m[2]) for m in matches if m]


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: {"t": "\t", "n": "\n"}.get(match[1], match[1]), text)


def _characters_in(word: str, units: int) -> int:
    return len(word.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))
