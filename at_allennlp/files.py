"""Writing files whole or not at all, and naming the cause when that fails."""

import errno
import hashlib
import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError

CACHE_REMEDY = "Set ALLENNLP_CACHE_ROOT to a folder that you can write to, with room in it."

_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
# How torch and NumPy report a failed write. Neither gives the cause.
_VAGUE_WRITE_ERRORS = ("inline_container.cc", "PytorchStreamWriter", " requested and ")
_PROBE_BYTES = 1 << 24
_BLOCK_BYTES = 1 << 20
_PATH_KEY = re.compile(r"(\w+_)?(path|file|directory)|start_from|teacher|train|validation|test")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A new path for a file or a folder, which becomes `target` if the block ends well."""
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        os.replace(partial, target)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        elif partial.exists():
            partial.unlink()


def write_once(folder: Path, write: Callable[[Path], object]) -> Path:
    """`folder`, which `write` first fills, whole or not at all, if it is not there."""
    from filelock import FileLock  # Tagging does without it.

    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Distributed workers, and the runs of a study, arrive here together.
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.exists():
                with replacing(folder) as partial:
                    partial.mkdir()
                    write(partial)
    return folder


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any] | None:
    """None if the file is missing or was cut short."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def files_under(path: Path) -> list[Path]:
    """All the files of a folder, in order, or else the one file."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def without_paths(data: Any, key: str = "") -> Any:
    """A copy of JSON data that can be shared: each path, even as a key, is cut to its last name."""
    if isinstance(data, dict):
        return {without_paths(name): without_paths(item, name) for name, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [without_paths(item, key) for item in data]
    if not isinstance(data, str) or "/" not in data:
        return data
    is_path = _PATH_KEY.fullmatch(key) or data.startswith(("/", "~/")) or os.path.exists(data)
    return Path(data).name if is_path else data


@contextmanager
def writing_under(folder: Path, remedy: str) -> Iterator[None]:
    """Turns a failure to write in `folder`, such as a full disk, into a message that says so."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = _why_unwritable(folder, error)
        if cause is None:
            raise
        raise InputError(f"Cannot write to {folder}: {cause}. {remedy}") from error


def _why_unwritable(folder: Path, error: Exception) -> str | None:
    if isinstance(error, OSError) and error.errno in _STORAGE_ERRORS:
        return error.strerror
    if isinstance(error, OSError) and error.filename:
        path, root = Path(os.fsdecode(error.filename)).absolute(), folder.absolute()
        is_ours = path.is_relative_to(root) or root.is_relative_to(path)
        return error.strerror if is_ours and error.errno != errno.ENOENT else None
    if not any(sign in str(error) for sign in _VAGUE_WRITE_ERRORS):
        return None
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as failure:
        return failure.strerror
    return "a write was cut short, most likely by a full disk or a quota"
