"""A byte stream as text, in bounded pieces, with errors that name the line."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from at_allennlp.errors import InputError
from at_allennlp.formats.tally import Tally

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
BOM = "\ufeff"
MAX_LINE_CHARACTERS = 5_000_000
_BLOCK_BYTES = 1 << 16


def codec_name(encoding: str) -> str:
    """The codec's own name. UTF-8's byte-order mark is left to `Source`, which remembers it."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(
            f"{encoding!r} is not a text encoding. Use a Python name such as utf-8, cp1252 or "
            "utf-16."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def count_line_ends(text: str) -> int:
    if "\r" not in text:
        return text.count("\n")
    return text.count("\n") + text.count("\r") - text.count("\r\n") - text.count("\r\r\n")


class Source:
    """One pass over a text. Only LF, CRLF and CR end a line, and lines keep their ends.

    With `by_line` it never waits for more than the next line, and `head` is the first one alone.
    """

    def __init__(
        self, stream: IO[bytes], name: str, encoding: str = "utf-8", by_line: bool = False
    ) -> None:
        self._by_line = by_line
        self.name = name
        self.encoding = codec_name(encoding)
        self.bom = ""
        self.bytes_read = 0
        self.first_line = 1  # of what has not been skipped
        self.tally = Tally()
        self._line = 1  # that decoding has reached
        self._blocks = self._decode(stream)
        self._first_blocks: list[str] = []

    def at(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.at(line)}: {problem}")

    def head(self) -> list[str]:
        """The first lines, to tell the layout by. They are not used up."""
        text = "".join(self._first_blocks)
        while len(text) < _BLOCK_BYTES:
            if self._by_line and text.endswith("\n"):
                return _split_lines(text)
            block = next(self._blocks, None)
            if block is None:
                return _split_lines(text)
            self._first_blocks.append(block)
            text += block
        lines = _split_lines(text)
        return lines[:-1] or lines  # The last may be cut short.

    def peek(self, lines: int, characters: int) -> str:
        """The first blocks, until they have that many lines or characters. They are not used up."""
        last_line = self.first_line + lines
        characters -= sum(map(len, self._first_blocks))
        while self._line < last_line and characters > 0 and (block := next(self._blocks, "")):
            self._first_blocks.append(block)
            characters -= len(block)
        text = "".join(self._first_blocks)
        self._first_blocks = [text] if text else []  # `skip` need not join them again.
        return text

    def skip(self, lines: int, characters: int) -> None:
        """Use up whole lines from the start of what `peek` gave."""
        self.first_line += lines
        rest = "".join(self._first_blocks)[characters:]
        self._first_blocks = [rest] if rest else []

    def blocks(self) -> Iterator[str]:
        """The text in pieces that may end anywhere but inside a line end."""
        return chain(self._first_blocks, self._blocks)

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self._line_lists())

    def _line_lists(self) -> Iterator[list[str]]:
        unfinished = ""
        count = self.first_line - 1
        for block in self.blocks():
            lines = _split_lines(block)
            lines[0] = unfinished + lines[0]
            if len(lines[0]) > MAX_LINE_CHARACTERS:
                raise self.error(
                    count + 1,
                    f"the line has more than {MAX_LINE_CHARACTERS:,} characters, the limit. "
                    "Split it; if the file is running text, use --format text.",
                )
            unfinished = "" if lines[-1].endswith(("\n", "\r")) else lines.pop()
            count += len(lines)
            yield lines
        if unfinished:
            yield [unfinished]

    def _decode(self, stream: IO[bytes]) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        held = ""
        at_start = True
        while True:
            if self._by_line:
                data = stream.readline(_BLOCK_BYTES)
                final = not data
            else:
                data = stream.read(_BLOCK_BYTES)
                final = len(data) < _BLOCK_BYTES  # A terminal would wait again after its end.
            self.bytes_read += len(data)
            try:
                text = held + decoder.decode(data, final)
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(self.encoding, "replace")
                line = self._line + count_line_ends(held + before)
                raise self._not_text(line, f"the byte 0x{error.object[error.start]:02x}") from None
            except UnicodeError:
                raise self._not_text(self._line, "a start with no byte-order mark") from None
            if at_start and text:
                at_start = False
                self.bom = text[: len(text) - len(text.lstrip(BOM))]
                text = text[len(self.bom) :]
            if "\0" in text:
                line = self._line + count_line_ends(text.partition("\0")[0])
                raise self._not_text(line, "a NUL")
            # A final CR may be the first half of a CRLF.
            held = text[-2:] if text.endswith("\r\r") else "\r" * text.endswith("\r")
            if held and not final:
                text = text[: -len(held)]
            if text:
                self._line += count_line_ends(text)
                yield text
            if final:
                return

    def _not_text(self, line: int, cause: str) -> InputError:
        return self.error(
            line,
            f"{cause} is not {self.encoding} text. Save the file as plain UTF-8 text, or name its "
            "encoding (such as cp1252 or utf-16) with --encoding, or `encoding` in a config.",
        )


def _split_lines(text: str) -> list[str]:
    # Not str.splitlines, which also splits at characters that words may hold, such as U+2028.
    # Where LF ends lines a CR is no line end: CRLF converted twice gives CR CR LF.
    return io.StringIO(text, newline="\n" if "\r\r\n" in text else "").readlines()


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    try:
        stream = open(path, "rb")
    except OSError as error:
        raise InputError(
            f"{os.fspath(path)}: {error.strerror}. Give the path of a readable file."
        ) from None
    with stream:
        yield stream


@contextmanager
def open_source(path: PathLike, encoding: str = "utf-8", by_line: bool = False) -> Iterator[Source]:
    """Open a file, or standard input for `-`."""
    if os.fspath(path) == STANDARD_STREAM:
        yield Source(sys.stdin.buffer, "standard input", encoding, by_line)
    else:
        with open_bytes(path) as stream:
            yield Source(stream, os.fspath(path), encoding, by_line)
