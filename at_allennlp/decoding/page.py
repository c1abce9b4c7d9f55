"""Tagged sentences as one offline web page, or as a notebook's output."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from html import escape
from itertools import groupby
from typing import NamedTuple

from at_allennlp.decoding.results import TaggedColumn, TaggedSentence, doubts

_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}
_MOST_IN_A_NOTEBOOK = 50  # sentences
_PAGE_STYLE = """
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.3rem; overflow-wrap: anywhere; }
"""
# A notebook shares its page, so these rules reach only into our own element.
_STYLE = """
.tagged { font: 1.1rem/1.3 system-ui, sans-serif; color: #111; background: #fff; }
.tagged p { margin: 0 0 .7rem; }
.tagged section { border-top: 1px solid #ddd; padding-top: .3rem; }
.tagged small, .tagged h2 { font-size: .7rem; font-weight: normal; color: #444; }
.tagged h2 { margin: 0 0 .2rem; }
.tagged .word { display: inline-block; vertical-align: top; text-align: center; padding: 0 .1rem;
  margin-bottom: .6rem; border-radius: .2rem; background: rgb(255 160 0 / var(--doubt, 0)); }
.tagged .word :is(small, del) { display: block; max-width: 11rem; overflow-wrap: anywhere; }
.tagged .word del { font-size: .7rem; color: #b00020; }
.tagged mark { color: inherit; padding: .1rem .2rem; border-radius: .3rem;
  background: hsl(var(--hue) 70% 92%); border: 2px solid hsl(var(--hue) 55% 45%); }
.tagged mark > small { font-weight: bold; }
"""

END = "</body>\n</html>\n"


class _Piece(NamedTuple):
    html: str
    direction: str | None  # None for digits and punctuation


def start(title: str) -> str:
    return f"""<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<title>{_text(title)}</title>
<style>{_PAGE_STYLE}{_STYLE}</style>
</head>
<body class="tagged">
<h1>{_text(title)}</h1>
<p>The darker a word's shade, the less sure the model is of it. Point at a word for the figure.</p>
"""


def for_notebook(results: Sequence[TaggedSentence]) -> str:
    parts = [section(result) for result in results[:_MOST_IN_A_NOTEBOOK]]
    if len(results) > len(parts):
        parts.append(f"<p>The first {len(parts)} of {len(results):,} sentences.</p>")
    classes = "tagged tex2jax_ignore mathjax_ignore"  # Else two dollar signs would make a formula.
    return f'<style>{_STYLE}</style><div class="{classes}">{"".join(parts)}</div>'


def section(result: TaggedSentence, line: int = 0, disputed: Sequence[str | None] = ()) -> str:
    """`disputed` is empty, or has each word's label in the file if the model would change it."""
    columns = list(result.columns.values()) or [TaggedColumn(result.tags, spans=result.spans)]
    marked = next((each for each in reversed(columns) if each.spans is not None), None)
    below = [each.tags for each in columns if each is not marked]
    pieces = [
        _word(word, [tags[place] for tags in below], disputed[place] if disputed else None, doubt)
        for place, (word, doubt) in enumerate(zip(result.tokens, doubts(result), strict=True))
    ]
    usual = _commonest_direction(pieces) or "ltr"
    for span in reversed((marked and marked.spans) or []):
        pieces[span.start : span.end] = [_mark(span.label, pieces[span.start : span.end], usual)]
    heading = f"<h2>Line {line}</h2>" if line else ""
    return f'<section>{heading}<p dir="{usual}">{_joined(pieces, usual)}</p></section>\n'


def _word(word: str, tags: Sequence[str], disputed: str | None, doubt: float) -> _Piece:
    labels = "".join(f'<small dir="auto">{_text(tag)}</small>' for tag in tags)
    if disputed is not None:
        labels += f'<del dir="auto">{_text(disputed)}</del>'
    shade = f' style="--doubt:{doubt:.2f}" title="{1 - doubt:.0%} sure"' if doubt >= 0.005 else ""
    direction = _direction(word)
    own = f' dir="{direction}"' if direction else ""
    return _Piece(f'<span class="word"{own}{shade}>{_text(word)}{labels}</span>', direction)


def _mark(label: str, words: Sequence[_Piece], usual: str) -> _Piece:
    hue = 70 + zlib.crc32(label.encode()) % 280  # Orange is kept for doubt.
    direction = _commonest_direction(words) or usual
    content = f'{_joined(words, direction)} <small dir="auto">{_text(label)}</small>'
    return _Piece(f'<mark dir="{direction}" style="--hue:{hue}">{content}</mark>', direction)


def _joined(pieces: Sequence[_Piece], usual: str) -> str:
    """A browser sees no direction in a word's box, so a run of the other direction is marked."""
    runs = []
    for direction, run in groupby(pieces, key=lambda piece: piece.direction or usual):
        html = " ".join(piece.html for piece in run)
        runs.append(html if direction == usual else f'<span dir="{direction}">{html}</span>')
    return " ".join(runs)


def _direction(word: str) -> str | None:
    kinds = map(unicodedata.bidirectional, word)
    return next((_DIRECTIONS[kind] for kind in kinds if kind in _DIRECTIONS), None)


def _commonest_direction(pieces: Sequence[_Piece]) -> str | None:
    counts = Counter(piece.direction for piece in pieces if piece.direction)
    return max(counts, key=counts.__getitem__, default=None)


def _text(text: str) -> str:
    """Control characters, which a browser would drop, are spelled out."""
    shown = (ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    return escape("".join(shown))
