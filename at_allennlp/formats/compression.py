"""Opening a file that may be compressed, or be the only member of an archive."""

import bz2
import gzip
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from at_allennlp.errors import InputError
from at_allennlp.formats.source import PathLike, open_bytes

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".lzma": lzma.open,
}
_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (OSError, EOFError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


@contextmanager
def open_decompressed(path: PathLike) -> Iterator[tuple[IO[bytes], str]]:
    """The content, by the file's extension, and the content's own file name."""
    name = os.fspath(path)
    stem, suffix = os.path.splitext(name)
    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path))
        try:
            if name.lower().endswith(_TAR_SUFFIXES):
                tar = stack.enter_context(tarfile.open(fileobj=stream))
                member = _only([entry.name for entry in tar if entry.isfile()], name)
                content = tar.extractfile(member)
                assert content is not None
                yield content, member
            elif suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                member = _only([entry for entry in archive.namelist() if entry[-1] != "/"], name)
                yield stack.enter_context(archive.open(member)), member
            elif suffix.lower() in _OPENERS:
                yield stack.enter_context(_OPENERS[suffix.lower()](stream)), stem
            else:
                yield stream, name
        except _DAMAGE as error:
            raise InputError(
                f"{name}: the file is damaged, cut short or not what its extension says "
                f"({' '.join(str(error).split())}). Fetch it again, or rename it."
            ) from None


def _only(members: list[str], name: str) -> str:
    asides = (".", "readme", "license", "licence")
    members = [each for each in members if not PurePosixPath(each).name.lower().startswith(asides)]
    if len(members) != 1:
        raise InputError(
            f"{name}: the archive holds {len(members)} files ({', '.join(members[:6])}). "
            "Extract the one you want and give its path."
        )
    return members[0]
