"""Many inputs, each with its own output in one folder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from at_allennlp.errors import InputError
from at_allennlp.formats.destination import check_destination
from at_allennlp.formats.source import STANDARD_STREAM

logger = logging.getLogger(__name__)


def names_many(inputs: Sequence[str], output: str) -> bool:
    return len(inputs) > 1 or Path(inputs[0]).is_dir() or _names_folder(output)


def _names_folder(output: str) -> bool:
    return output.endswith("/") or Path(output).is_dir()


def find_inputs(inputs: Sequence[str], output: str) -> dict[Path, Path]:
    """Each file, with its place under the output folder. A folder's own layout is kept."""
    if output == STANDARD_STREAM or Path(output).is_file():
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
    is_inside = output.resolve().is_relative_to(folder.resolve())
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        is_output = is_inside and path.resolve().is_relative_to(output.resolve())
        if path.is_file() and not is_hidden and not is_output:
            yield path


def process_each(
    places: dict[Path, Path],
    folder: Path,
    extension_of: Callable[[Path], str],
    process: Callable[[Path, Path], object],
) -> None:
    """One bad file does not stop the others."""
    sources: dict[Path, Path] = {}
    failures = []
    for source, place in places.items():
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
        if target.exists():
            check_destination(target, *places)
    for target, source in sources.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            process(source, target)
        except InputError as error:
            failures.append(source)
            logger.error("%s", error)
    if failures:
        raise InputError(
            f"{len(failures)} of the {len(places)} files failed, as said above, starting with "
            f"{failures[0]}. The others' outputs are in {folder}."
        )
