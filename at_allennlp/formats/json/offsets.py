"""Whether a file's offsets count characters or, as tools in a browser may, UTF-16 units."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.labels.character_spans import Note
from at_allennlp.formats.labels.schemes import Span
from at_allennlp.sentence import Sentence

_LAST_SINGLE_UNIT = "\uffff"


class StatedSpan(NamedTuple):
    """A span as the file gives it, with the text that it says it covers, if it does."""

    span: Span
    text: str | None


def in_characters(sentence: Sentence, stated: Sequence[StatedSpan], note: Note) -> list[Span]:
    """The two counts differ only after an emoji or the like. There, the one that fits is taken."""
    text = sentence.text or ""
    if stated and max(text, default="") > _LAST_SINGLE_UNIT:
        recounted = _from_utf_16(text, stated)
        if recounted and _misfits(sentence, recounted) < _misfits(sentence, stated):
            note("Such texts", "the offsets fit the words only as UTF-16 units, and are read so.")
            stated = recounted
    for span, claimed in stated:
        if not _agrees(text, span, claimed):
            raise InputError(
                f"the span {quoted(claimed or '')} runs from {span.start} to {span.end}, but there "
                f"the text has {quoted(text[span.start : span.end])}. Mend the offsets, which "
                "count Unicode characters, or restore the text as it was annotated."
            )
    return [each.span for each in stated]


def _from_utf_16(text: str, stated: Sequence[StatedSpan]) -> list[StatedSpan] | None:
    """None if an offset would lie outside the text, or in the middle of a character."""
    units = accumulate((1 + (character > _LAST_SINGLE_UNIT) for character in text), initial=0)
    places = {unit: place for place, unit in enumerate(units)}
    if not all(span.start in places and span.end in places for span, _ in stated):
        return None
    return [
        StatedSpan(Span(span.label, places[span.start], places[span.end]), claimed)
        for span, claimed in stated
    ]


def _misfits(sentence: Sentence, stated: Sequence[StatedSpan]) -> tuple[int, int]:
    """The spans that disagree with their own text, and then the ends that are no word's."""
    starts = {start for start, _ in sentence.offsets or ()}
    ends = {end for _, end in sentence.offsets or ()}
    disagreeing = sum(not _agrees(sentence.text or "", *each) for each in stated)
    astray = sum((span.start not in starts) + (span.end not in ends) for span, _ in stated)
    return disagreeing, astray


def _agrees(text: str, span: Span, claimed: str | None) -> bool:
    covered = text[span.start : span.end]
    return claimed is None or _without_blanks(claimed) == _without_blanks(covered)


def _without_blanks(text: str) -> str:
    # Label Studio spells a line break in a span's own text as a backslash and an n.
    return "".join(text.replace("\\n", "").split())
