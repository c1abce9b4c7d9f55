"""Tables and users' text for a terminal."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """Control characters spelled out, so that none moves a cursor or breaks an SVG file."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def aligned(rows: list[list[str]], text_columns: int) -> str:
    """Rows for a terminal. Columns after the first `text_columns` hold numbers."""
    columns = list(zip(*rows, strict=True))
    return side_by_side([(cells, index >= text_columns) for index, cells in enumerate(columns)])


def side_by_side(columns: list[tuple[Sequence[str], bool]]) -> str:
    """Each column is its cells, and whether they are numbers."""
    padded = []
    for cells, are_numbers in columns:
        cells = list(map(printable, cells))
        align, width = str.rjust if are_numbers else str.ljust, max(map(len, cells))
        padded.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))
