"""A command's output: a file, a pipe, or a folder with one for each input. Never an input."""

import logging
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from at_allennlp.errors import InputError
from at_allennlp.files import replacing
from at_allennlp.formats.source import COMPRESSED, STANDARD_STREAM, PathLike

logger = logging.getLogger(__name__)


def check_destination(path: PathLike, *inputs: PathLike) -> None:
    """Refuse an output that cannot be written, or is an input under any name or redirection."""
    name = os.fspath(path)
    if name != STANDARD_STREAM:
        if os.path.isdir(name) or not os.path.basename(name):
            raise InputError(f"{name!r} is a folder. Give the output file's name.")
        if not os.path.isdir(os.path.dirname(name) or "."):
            raise InputError(f"{name}: its folder does not exist. Create that first.")
    _refuse_inputs([path], inputs)


def _refuse_inputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    identities = {_identity(each, sys.stdin) for each in inputs} - {None}
    for output in outputs:
        if _identity(output, sys.stdout) in identities:
            name = "standard output" if output == STANDARD_STREAM else output
            raise InputError(
                f"{name} is also an input, which writing would destroy. Choose another output file."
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


def find_inputs(inputs: Sequence[str], output: str, is_joined: bool = False) -> dict[Path, Path]:
    """Each file, with its place under the output folder; none for one file to one file.

    A folder's own layout is kept. With `is_joined`, all of them go to one output.
    """
    names_folder = output.endswith("/") or Path(output).is_dir()
    if len(inputs) == 1 and not (names_folder or Path(inputs[0]).is_dir()):
        return {}
    if not is_joined and (output == STANDARD_STREAM or Path(output).is_file()):
        raise InputError("Several inputs need a folder for their outputs. Name it with -o.")
    found: dict[Path, Path] = {}
    for name in inputs:
        path = Path(name)
        if path.is_dir():
            found |= {file: file.relative_to(path) for file in _files_in(path, Path(output))}
        elif path.is_file():
            found[path] = Path(path.name)
        else:
            raise InputError(f"{name} is neither a file nor a folder. Check the path.")
    if not found:
        raise InputError(f"There is no file in {inputs[0]}. Check the path.")
    return found


def _files_in(folder: Path, output: Path) -> Iterator[Path]:
    """But for hidden ones, and for what an earlier call wrote there."""
    if output.resolve() == folder.resolve():
        raise InputError(f"{folder} is both an input and the output. Give -o another folder.")
    is_inside = output.is_dir() and output.resolve().is_relative_to(folder.resolve())
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        is_output = is_inside and path.resolve().is_relative_to(output.resolve())
        if path.is_file() and not is_hidden and not is_output:
            yield path


def process_each(
    places: dict[Path, Path],
    folder: Path,
    extension_of: Callable[[Path], str],
    process: Callable[[dict[Path, Path]], Iterable[InputError | None]],
) -> None:
    """`process` gets each output's input, and says how each went. A bad file stops no other."""
    sources: dict[Path, Path] = {}
    failures = []
    for source, place in places.items():
        place = place.with_suffix("") if place.suffix.lower() in COMPRESSED else place
        try:
            target = folder / place.with_suffix(extension_of(source))
        except InputError as error:
            failures.append(source)
            logger.error("%s", error)
            continue
        if sources.setdefault(target, source) != source:
            raise InputError(
                f"{sources[target]} and {source} would both be written to {target}. Rename one, "
                "or give them to separate commands."
            )
    _refuse_inputs(sources, places)
    for parent in {target.parent for target in sources}:
        parent.mkdir(parents=True, exist_ok=True)
    for source, failure in zip(sources.values(), process(sources), strict=True):
        if failure:
            failures.append(source)
            logger.error("%s", failure)
    if failures:
        raise InputError(
            f"{len(failures)} of the {len(places)} files failed, as said above, starting with "
            f"{failures[0]}. The others' outputs are in {folder}."
        )
