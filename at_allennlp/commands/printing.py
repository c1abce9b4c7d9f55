"""Printing users' words and labels."""

import sys


def print_text(text: str, end: str = "\n") -> None:
    """Characters that the terminal's encoding lacks are spelled out."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end=end)
