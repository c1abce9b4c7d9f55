"""A file as text, in bounded pieces, with errors and warnings that name the line."""

import codecs
import io
import logging
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import chain
from pathlib import PurePath
from typing import IO, Any

from at_allennlp.errors import InputError

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
BOM = "\ufeff"
MAX_LINE_CHARACTERS = 5_000_000
_BLOCK_CHARACTERS = 1 << 16
COMPRESSED = (".gz", ".bz2", ".xz", ".lzma", ".zst")
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (OSError, EOFError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
_NEVER_IN_TEXT = re.compile(r"[\x01-\x08\x0e-\x19]")

# Bytes that are no text get a NUL before them, which is refused where its line is known.
_AS_NUL = "at_allennlp.nul"


def _with_nul(error: Any) -> tuple[str, int]:
    return "\0" + chr(error.object[error.start]), error.end


codecs.register_error(_AS_NUL, _with_nul)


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


def extension_of(path: PathLike) -> str:
    """In lower case, and of a compressed file, its content's."""
    stem, extension = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if extension in COMPRESSED else extension


def count_line_ends(text: str) -> int:
    if "\r" not in text:
        return text.count("\n")
    return text.count("\n") + text.count("\r") - text.count("\r\n") - text.count("\r\r\n")


class Source:
    """One pass over a text. Only LF, CRLF and CR end a line, and lines keep their ends.

    With `by_line` it takes what has arrived and never waits for more than the next line.
    A table's `separator` is given where it is known.
    """

    def __init__(
        self,
        stream: IO[bytes],
        name: str,
        encoding: str = "utf-8",
        by_line: bool = False,
        separator: str | None = None,
    ) -> None:
        self.name, self.encoding, self.by_line = name, codec_name(encoding), by_line
        self.stream, self.separator, self.extension = stream, separator, extension_of(name)
        self.bom = ""
        self.characters_read = 0
        self._unread: Iterator[str] = iter(())
        self._blocks = self._read_blocks()
        self._first_blocks: list[str] = []
        self._note_counts: Counter[str] = Counter()
        self._first_notes: dict[str, str] = {}

    def at(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.at(line)}: {problem}")

    def note(self, where: str, kind: str, detail: str) -> None:
        """Count something that was left out or decided. `detail` says what became of this one."""
        self._note_counts[kind] += 1
        self._first_notes.setdefault(kind, f"{where}: {detail}")

    def warn_of_notes(self) -> None:
        for kind, first in self._first_notes.items():
            logger.warning("%s %s in the file: %d.", first, kind, self._note_counts[kind])

    def seekable_bytes(self) -> IO[bytes]:
        return self.stream if self.stream.seekable() else io.BytesIO(self.stream.read())

    @cached_property
    def opening(self) -> str:
        """The start of the text, to tell the layout by. It may end anywhere."""
        size = 0
        for block in self._blocks:
            self._first_blocks.append(block)
            size += len(block if size else block.lstrip())
            if size >= _BLOCK_CHARACTERS or (size and self.by_line and "\n" in block):
                break
        return "".join(self._first_blocks)

    @cached_property
    def head(self) -> dict[int, str]:
        """The whole lines of the `opening` that are not blank, by number."""
        lines = enumerate(_split_lines(self.opening), 1)
        head = {number: line for number, line in lines if line.strip()}
        if len(self.opening.lstrip()) >= _BLOCK_CHARACTERS and len(head) > 1:
            head.popitem()
        return head

    @property
    def first_line(self) -> str:
        """Where some formats declare themselves."""
        return next(iter(self.head.values()), "").strip(" \t\r\n")

    def blocks(self) -> Iterator[str]:
        """The whole text, in pieces that may end anywhere but inside a line end."""
        return chain(self._first_blocks, self._blocks)

    def lines(self, limit: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
        return chain.from_iterable(self._line_lists(limit))

    def waiting_lines(self) -> Iterator[str]:
        """Those that have arrived, and that `lines` has yet to give."""
        return copy(self._unread)

    def _line_lists(self, limit: int) -> Iterator[Iterable[str]]:
        unfinished, count = "", 0
        for block in self.blocks():
            lines = _split_lines(block)
            unfinished += lines[0]
            if len(unfinished) > limit:
                raise self.error(
                    count + 1,
                    f"the line has more than {limit:,} characters, the limit. "
                    "Split it; if the file is running text, use --format text.",
                )
            lines[0] = unfinished
            unfinished = "" if lines[-1].endswith(("\n", "\r")) else lines.pop()
            count += len(lines)
            self._unread = iter(lines)
            yield self._unread
        if unfinished:
            yield [unfinished]

    def _read_blocks(self) -> Iterator[str]:
        read = getattr(self.stream, "read1" if self.by_line else "read")
        decoder = codecs.getincrementaldecoder(self.encoding)(_AS_NUL)
        line, held, is_last = 1, "", False
        while not is_last:
            with through_library(self.name):
                content = read(_BLOCK_CHARACTERS)
            # A terminal would wait again after its end.
            is_last = len(content) < (1 if self.by_line else _BLOCK_CHARACTERS)
            try:
                text = decoder.decode(content, is_last)
            except UnicodeError:  # UTF-16 with no byte-order mark
                raise self._not_text(line) from None
            if self.characters_read == len(self.bom):
                self.bom += text[: len(text) - len(text.lstrip(BOM))]
                block = text.lstrip(BOM)
            else:
                block = held + text
            self.characters_read += len(text)
            if "\0" in block:
                is_utf_16 = block.replace("\0", "").startswith(("\xff\xfe", "\xfe\xff"))
                if line == 1 and _NEVER_IN_TEXT.search(block) and not is_utf_16:
                    raise InputError(
                        f"{self.name} is a binary file. Of those only .xlsx, .parquet, .spacy and "
                        "compressed text are read, by their extensions. Export it as text."
                    )
                raise self._not_text(line + count_line_ends(block.partition("\0")[0]))
            # A final CR may be the start of a CRLF.
            held = "" if is_last else block[len(block.rstrip("\r")) :][-2:]
            if block := block.removesuffix(held):
                line += count_line_ends(block)
                yield block

    def _not_text(self, line: int) -> InputError:
        return self.error(
            line,
            f"this is not {self.encoding} text. Save the file as plain UTF-8 text, or name its "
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
def through_library(name: str) -> Iterator[None]:
    """For a block that reads a file's bytes. Its library may be missing, or find them wrong."""
    try:
        yield
    except InputError:
        raise
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        raise InputError(
            f"{name}: such a file needs {library}. Run: pip install {library}"
        ) from None
    except (*_DAMAGE, ValueError, KeyError, SyntaxError) as error:
        raise InputError(
            f"{name}: the file is damaged, cut short or not what its extension says "
            f"({' '.join(str(error).split())}). Fetch it again, or rename it."
        ) from None


@contextmanager
def open_content(path: PathLike) -> Iterator[tuple[IO[bytes], str]]:
    """What a file holds, be it compressed or an archive's only member, and its extension."""
    name = os.fspath(path)
    with open_bytes(path) as stream:
        if name.lower().endswith((*COMPRESSED, *_ARCHIVES)):
            with through_library(name):
                import fsspec  # Late, as it is slow to import.

                codec = fsspec.utils.infer_compression(name.lower().replace(".tgz", ".gz"))
                if name.lower().endswith(_ARCHIVES):
                    tar = {} if codec == "zip" else {"compression": codec}
                    kind = "tar" if tar else "zip"
                    archive = fsspec.filesystem(kind, fo=stream, skip_instance_cache=True, **tar)
                    name = _only(archive.find(""), name)
                    stream = archive.open(name)
                else:
                    stream = fsspec.compression.compr[codec](stream, mode="rb")
        yield stream, extension_of(name)


def _only(members: list[str], name: str) -> str:
    asides = (".", "readme", "license", "licence")
    files = [each for each in members if not PurePath(each).name.lower().startswith(asides)]
    if len(files) != 1:
        raise InputError(
            f"{name}: the archive holds {len(files)} files ({', '.join(files[:6])}). "
            "Extract the one you want and give its path."
        )
    return files[0]


@contextmanager
def open_source(path: PathLike, encoding: str = "utf-8", by_line: bool = False) -> Iterator[Source]:
    """Open a file, or standard input for `-`."""
    if os.fspath(path) != STANDARD_STREAM:
        with open_content(path) as (stream, extension):
            source = Source(stream, os.fspath(path), encoding, by_line)
            source.extension = extension
            yield source
        return
    yield Source(sys.stdin.buffer, "standard input", encoding, by_line)
