"""Tables and users' text for a terminal."""

import re
from collections.abc import Sequence
from itertools import zip_longest

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """Control characters spelled out, so that none moves a cursor or breaks an SVG file."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def aligned(rows: list[list[str]], is_text: Sequence[bool] = (True,)) -> str:
    """Rows for a terminal. Columns hold numbers, except those for which `is_text` says so."""
    padded = []
    for column, to_left in zip_longest(zip(*rows, strict=True), is_text):
        cells = list(map(printable, column))
        align, width = str.ljust if to_left else str.rjust, max(map(len, cells))
        padded.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))
