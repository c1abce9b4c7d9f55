"""A command's output: a file, a pipe or standard output, and never its own input."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from at_allennlp.errors import InputError
from at_allennlp.files import replacing
from at_allennlp.formats.source import STANDARD_STREAM, PathLike


def check_destination(path: PathLike, *inputs: PathLike) -> None:
    """Refuse an output that cannot be written, or is an input under any name or redirection."""
    name = os.fspath(path)
    if name != STANDARD_STREAM:
        if os.path.isdir(name) or not os.path.basename(name):
            raise InputError(f"{name!r} is a folder. Give the output file's name.")
        if not os.path.isdir(os.path.dirname(name) or "."):
            raise InputError(f"{name}: its folder does not exist. Create that first.")
    identity = _identity(path, sys.stdout)
    if identity and any(identity == _identity(each, sys.stdin) for each in inputs):
        raise InputError(
            f"{'standard output' if name == STANDARD_STREAM else name} is also an input, which "
            "writing would destroy. Choose another output file."
        )


@contextmanager
def open_destination(path: PathLike) -> Iterator[IO[bytes]]:
    """A stream whose content replaces `path` if the block ends well; `-` is standard output."""
    if os.fspath(path) == STANDARD_STREAM:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if _is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))  # Write through a link, not over it.
    with replacing(target) as partial:
        try:
            if target.exists():
                open(target, "ab").close()  # Renaming would replace even a read-only file.
            stream = open(partial, "xb")
        except OSError as error:
            message = f"{os.fspath(path)}: {error.strerror}. Choose another output."
            raise InputError(message) from None
        with stream:
            with suppress(FileNotFoundError):
                shutil.copymode(target, partial)
            yield stream


def _is_stream(path: PathLike) -> bool:
    """Devices, pipes and open descriptors are written to, never replaced."""
    is_descriptor = os.fspath(path).startswith(("/dev/std", "/dev/fd/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def _identity(path: PathLike, standard: IO[str]) -> tuple[int, int] | None:
    try:
        status = os.stat(standard.fileno() if os.fspath(path) == STANDARD_STREAM else path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
