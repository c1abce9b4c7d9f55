"""Laying spans of characters on a text's words. Tools differ in what they count as one."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise, product
from typing import NamedTuple

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.labels.schemes import Span, spans_to_tags
from at_allennlp.sentence import Sentence

Note = Callable[[str, str], None]  # `Source.note`, for one place in a file

_LAST_SINGLE_UNIT = "\uffff"
_LINE_ENDS = {1: "CRLF as one character", 2: "each line's end as two characters"}


class StatedSpan(NamedTuple):
    """A span as the file gives it, with the text that it says it covers, if it does."""

    span: Span
    text: str | None


def lay_spans(sentence: Sentence, spans: Iterable[Span], note: Note) -> None:
    """Give IOB2 tags to a sentence that has a text. A word is split where a span ends inside it."""
    text, offsets = sentence.text or "", sentence.offsets or []
    apart = _without_overlaps(text, _trimmed(text, spans, note), note)
    edges = sorted({edge for span in apart for edge in span[1:]})
    pieces: list[tuple[int, int]] = []
    for start, end in offsets:
        cuts = edges[bisect_left(edges, start + 1) : bisect_left(edges, end)]
        if cuts:
            note(
                "Words split like this",
                f"{quoted(text[start:end])} is split, as a span starts or ends inside it. If this "
                f"is common in untokenised text, check {setting('language')}.",
            )
        pieces += filter(lambda piece: text[slice(*piece)].strip(), pairwise([start, *cuts, end]))
    starts = [start for start, _ in pieces]
    on_words = [
        Span(label, bisect_left(starts, start), bisect_left(starts, end))
        for label, start, end in apart
    ]
    if any(span.start == span.end for span in on_words):
        raise InputError("a span covers none of the tokens. Mend its offsets, or the tokens'.")
    spelled = dict(zip(offsets, sentence.words))  # A line's end may have broken one.
    sentence.words = [spelled.get(each) or text[slice(*each)].strip() for each in pieces]
    sentence.offsets = pieces
    sentence.tags = [*spans_to_tags(on_words, len(pieces), "IOB2")]


def _trimmed(text: str, spans: Iterable[Span], note: Note) -> list[Span]:
    """Without the blanks that a mouse easily takes in."""
    trimmed = []
    for label, start, end in spans:
        if not 0 <= start <= end <= len(text):
            raise InputError(
                f"the span {quoted(label)} from {start} to {end} is not within the text's "
                f"{len(text)} characters. Count Unicode characters from 0, with the end exclusive."
            )
        covered = text[start:end]
        if not covered.strip():
            note("Empty spans", f"the span {quoted(label)} covers no word, and is left out.")
            continue
        start += len(covered) - len(covered.lstrip())
        trimmed.append(Span(label, start, start + len(covered.strip())))
    return trimmed


def _without_overlaps(text: str, spans: Sequence[Span], note: Note) -> list[Span]:
    """The longer span wins, and of two as long, the one that comes first in the file."""
    chosen: list[Span] = []
    owners: dict[int, Span] = {}  # by character
    for span in sorted(dict.fromkeys(spans), key=lambda span: span.start - span.end):
        rival = owners.get(span.start) or owners.get(span.end - 1)  # It is at least as long.
        if rival is None:
            owners.update(dict.fromkeys(range(span.start, span.end), span))
            chosen.append(span)
            continue
        note(
            "Overlapping spans left out",
            f"a word can be in one span only, so {_shown(text, rival)} is kept and "
            f"{_shown(text, span)} is left out. The longer span is kept, or else the first.",
        )
    return chosen


def _shown(text: str, span: Span) -> str:
    return f"{quoted(text[span.start : span.end])} ({quoted(span.label)})"


def in_characters(
    sentence: Sentence, stated: Sequence[StatedSpan], note: Note, expects_utf_16: bool = False
) -> list[Span]:
    """Counts differ only after an emoji or a line's end. There, the one that fits is taken."""
    text = sentence.text or ""
    has_emoji = max(text, default="") > _LAST_SINGLE_UNIT
    units = [expects_utf_16, not expects_utf_16] if has_emoji else [False]
    # Only the spans' own texts can show that a file has lost its CRs.
    may_have_lost_crs = "\n" in text and any(each.text for each in stated)
    line_ends = [None, 1] if "\r\n" in text else [None, 2] if may_have_lost_crs else [None]
    counts = list(product(units, line_ends))
    if len(counts) > 1 and (counts[0][0] or any(_misfits(sentence, stated))):
        found = {count: each for count in counts if (each := _recounted(text, stated, *count))}
        best = min(found, key=lambda count: _misfits(sentence, found[count]), default=counts[0])
        stated = found.get(best, stated)
        if best[0] != units[0]:
            unit = "UTF-16 units" if best[0] else "code points"
            note("Such texts", f"the offsets fit the words only as {unit}, and are read so.")
        if best[1]:
            cause = f"the offsets fit the words only with {_LINE_ENDS[best[1]]}"
            note("Texts with such line ends", f"{cause}, and are read so.")
    for span, claimed in stated:
        if not _agrees(text, span, claimed):
            raise InputError(
                f"the span {quoted(claimed or '')} runs from {span.start} to {span.end}, but there "
                f"the text has {quoted(text[span.start : span.end])}. Mend the offsets, which "
                "count Unicode characters, or restore the text as it was annotated."
            )
    return [each.span for each in stated]


def _recounted(
    text: str, stated: Sequence[StatedSpan], in_utf_16: bool, line_end: int | None
) -> list[StatedSpan] | None:
    """None if an offset would lie outside the text, or in the middle of a character."""

    def size(previous: str, character: str) -> int:
        if line_end and character == "\n":
            return line_end - (previous == "\r")
        return 1 + (in_utf_16 and character > _LAST_SINGLE_UNIT)

    units = accumulate(map(size, " " + text, text), initial=0)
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
