"""Span tag schemes: telling them apart, and converting between tags and spans."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from at_allennlp.errors import InputError

SCHEMES = ("IOB1", "IOB2", "BIOES", "BIOUL")
OUTSIDE = "O"

# Prefixes of a span's first, inner, last and only word.
_PREFIXES = {"IOB1": "IIII", "IOB2": "BIIB", "BIOES": "BIES", "BIOUL": "BILU"}
# A label that starts with a hyphen is a positional morphological tag, such as I--------.
_SPAN_TAG = re.compile(r"([BIESLU])(?:-([^-].*))?", re.DOTALL)

Tags = Sequence[str | None]


class Span(NamedTuple):
    """A labelled run of words."""

    label: str
    start: int
    end: int  # exclusive


@lru_cache(maxsize=4096)
def _split(tag: str | None) -> tuple[str, str]:
    """Prefix and label. Whatever is no span tag is outside every span."""
    match = _SPAN_TAG.fullmatch(tag or "")
    return (match[1], match[2] or "") if match else (OUTSIDE, "")


def extract_spans(tags: Tags) -> list[Span]:
    """The spans in tags of any scheme, well formed or not, as conlleval reads them."""
    spans = []
    open_label = None
    start = 0
    for position, tag in enumerate(tags):
        prefix, label = _split(tag)
        if open_label is not None and (prefix in "OBSU" or label != open_label):
            spans.append(Span(open_label, start, position))
            open_label = None
        if open_label is None and prefix != OUTSIDE:
            open_label, start = label, position
        if prefix in "ELSU":
            spans.append(Span(label, start, position + 1))
            open_label = None
    if open_label is not None:
        spans.append(Span(open_label, start, len(tags)))
    return spans


def spans_to_tags(spans: Iterable[Span], length: int, scheme: str) -> list[str]:
    """Well-formed tags for spans that do not overlap."""
    if scheme not in SCHEMES:
        raise InputError(f"{scheme!r} is not a tag scheme. Use one of {', '.join(SCHEMES)}.")
    first, inner, last, only = tuple(_PREFIXES[scheme])
    tags = [OUTSIDE] * length
    previous_label, previous_end = None, 0
    for label, start, end in sorted(spans, key=lambda span: span[1]):
        if not previous_end <= start < end <= length:
            raise ValueError(f"span [{start}, {end}) overlaps another or leaves [0, {length})")
        prefixes = only if end - start == 1 else first + inner * (end - start - 2) + last
        if scheme == "IOB1" and (label, start) == (previous_label, previous_end):
            prefixes = "B" + prefixes[1:]
        tags[start:end] = [f"{prefix}-{label}" if label else prefix for prefix in prefixes]
        previous_label, previous_end = label, end
    return tags


def convert(tags: Tags, scheme: str | None) -> list[str | None]:
    """The same spans in `scheme`; unknown tags stay unknown."""
    if scheme is None:
        return list(tags)
    converted = spans_to_tags(extract_spans(tags), len(tags), scheme)
    return [None if old is None else new for old, new in zip(tags, converted, strict=True)]


def count_ill_formed(tags: Tags, scheme: str) -> int:
    """How many spans the scheme spells differently, unless an unknown neighbour explains it."""
    spans = extract_spans(tags)
    expected = spans_to_tags(spans, len(tags), scheme)
    if expected == tags:
        return 0
    allowed = "B" + _PREFIXES[scheme]
    count = 0
    for _, start, end in spans:
        open_before = start > 0 and tags[start - 1] is None
        open_after = end < len(tags) and tags[end] is None
        for position in range(start, end):
            prefix, wanted = _split(tags[position])[0], expected[position][0]
            may_go_on = open_after and position == end - 1
            may_have_begun = open_before and position == start
            starts_right = may_have_begun or (prefix in "BSU") == (wanted in "BSU")
            ends_right = may_go_on or (prefix in "ELSU") == (wanted in "ELSU")
            if not (prefix in allowed and starts_right and ends_right):
                count += 1
                break
    return count


def recognize_scheme(tag_sequences: Iterable[Tags]) -> str | None:
    """The scheme that the tags follow, or None for plain tags such as parts of speech."""
    pairs: Counter[tuple[str | None, str | None]] = Counter()
    for tags in tag_sequences:
        pairs.update(pairwise((OUTSIDE, *tags)))
    counts: Counter[str] = Counter()
    for (_, tag), count in pairs.items():
        if tag is not None:
            counts[tag] += count
    if not _are_span_tags(counts):
        return None

    prefixes: Counter[str] = Counter()
    openers: Counter[str] = Counter()  # Where IOB1 writes I and IOB2 writes B.
    for (previous, tag), count in pairs.items():
        prefix, label = _split(tag)
        prefixes[prefix] += count
        previous_prefix, previous_label = _split(previous)
        if previous is not None and (previous_prefix == OUTSIDE or previous_label != label):
            openers[prefix] += count
    bioes, bioul = prefixes["E"] + prefixes["S"], prefixes["L"] + prefixes["U"]
    if bioes or bioul:
        return "BIOES" if bioes >= bioul else "BIOUL"
    return "IOB1" if openers["I"] > openers["B"] else "IOB2"


def _are_span_tags(counts: Counter[str]) -> bool:
    if _without_prefix(counts):
        return False
    parts = _span_parts(counts)
    if not any(label for _, label in parts):  # Bare letters are more often parts of speech.
        return _any_goes_on(parts) and OUTSIDE in counts
    return _any_goes_on(parts) or OUTSIDE in counts or all(prefix == "B" for prefix, _ in parts)


def stray_tags(counts: Counter[str]) -> list[str]:
    """The tags that are no part of a scheme, where the others clearly mark spans."""
    parts, strays = _span_parts(counts), _without_prefix(counts)
    if not any(label for _, label in parts):
        return []
    stray_count = sum(counts[tag] for tag in strays)
    in_spans = counts.total() - counts[OUTSIDE] - stray_count
    has_spans = _any_goes_on(parts) or (OUTSIDE in counts and in_spans >= stray_count)
    is_other_outside = len(strays) == 1 and any(prefix == "B" for prefix, _ in parts)
    return strays if is_other_outside or (has_spans and stray_count < counts.total() / 2) else []


def _span_parts(tags: Iterable[str]) -> set[tuple[str, str]]:
    return set(map(_split, tags)) - {(OUTSIDE, "")}


def _without_prefix(tags: Counter[str]) -> list[str]:
    """Beside tags such as B-LOC, a bare B is one of these."""
    is_labelled = any(label for _, label in _span_parts(tags))
    return [
        tag
        for tag in tags
        if tag != OUTSIDE and (_split(tag)[0] == OUTSIDE or (is_labelled and not _split(tag)[1]))
    ]


def _any_goes_on(parts: set[tuple[str, str]]) -> bool:
    opened = {label for prefix, label in parts if prefix == "B"}
    return any(prefix in "IEL" and label in opened for prefix, label in parts)
