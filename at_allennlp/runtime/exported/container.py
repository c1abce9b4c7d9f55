"""An export is a zip file of data: JSON, arrays and ONNX graphs. docs/tagging.md lists them."""

import io
import json
import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy

from at_allennlp.decoding.record import MANIFEST
from at_allennlp.errors import InputError
from at_allennlp.formats.source import open_bytes

EXPORT_VERSION = 2
MAX_UNPACKED_BYTES = 2 * 10**9

Members = Mapping[str, Any]  # by name: JSON's data, an array or bytes, as its extension says

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_MISFIT = (LookupError, TypeError, ValueError)  # of members that are whole, but are not ours
_REMEDY = "Copy it again, or make it anew with `at-allennlp export`."
_FIXED_DATE = (1980, 1, 1, 0, 0, 0)  # so that one model always gives the same bytes
_LEAST_MAPPED_BYTES = 16_000_000
_BLOCK_BYTES = 1 << 20
_ALIGNMENT, _HEADER_BYTES, _PADDING_FIELD = 64, 30, 0xD935  # the field that zipalign pads with


def write_members(file: IO[bytes], members: Members) -> None:
    # Some members are optional, so only a list shows that one is missing.
    manifest = members[MANIFEST] | {"members": list(members)}
    with zipfile.ZipFile(file, "w") as container:
        for name, content in {**members, MANIFEST: manifest}.items():
            entry = zipfile.ZipInfo(name, _FIXED_DATE)
            entry.external_attr = 0o644 << 16
            if name.endswith((".npy", ".onnx")):  # Left as they are, and aligned, for mapping.
                entry.extra = _padding(container.start_dir + _HEADER_BYTES + len(name.encode()))
            else:
                entry.compress_type = zipfile.ZIP_DEFLATED
            container.writestr(entry, encoded(name, content))


def _padding(offset: int) -> bytes:
    size = -(offset + 4) % _ALIGNMENT
    return struct.pack("<HH", _PADDING_FIELD, size) + bytes(size)


@contextmanager
def open_members(path: Path, remedy: str = _REMEDY) -> Iterator[Members]:
    """Take what you need within the block, where any failure is reported as the file's damage."""
    with open_bytes(path) as file:
        try:
            with zipfile.ZipFile(file) as container:
                members = _ZippedMembers(file, container)
                _check_contents(path, container, members)
                yield members
        except InputError:
            raise
        except _DAMAGE + _MISFIT as error:
            raise InputError(
                f"{path} is damaged, or is not a whole export ({error}). {remedy}"
            ) from error


class _ZippedMembers(Members):
    """Reads a member whenever it is asked for, and tests its checksum. Large arrays are mapped."""

    def __init__(self, file: IO[bytes], container: zipfile.ZipFile) -> None:
        self._file, self._container = file, container

    def __iter__(self) -> Iterator[str]:
        return iter(self._container.namelist())

    def __len__(self) -> int:
        return len(self._container.namelist())

    def __contains__(self, name: object) -> bool:
        return name in self._container.namelist()

    def __getitem__(self, name: str) -> Any:
        entry = self._container.getinfo(name)
        is_plain_array = name.endswith(".npy") and entry.compress_type == zipfile.ZIP_STORED
        if is_plain_array and entry.file_size >= _LEAST_MAPPED_BYTES:
            return self._mapped(entry)
        return decoded(name, self._container.read(entry))

    def _mapped(self, entry: zipfile.ZipInfo) -> numpy.ndarray:
        with self._container.open(entry) as member:
            numpy.lib.format.read_magic(member)
            shape, is_fortran, dtype = numpy.lib.format.read_array_header_1_0(member)
            while member.read(_BLOCK_BYTES):  # This tests the checksum, and finds the array's end.
                pass
            start = self._file.tell() - math.prod(shape) * dtype.itemsize
        whole = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        if hasattr(mmap, "MADV_RANDOM"):  # Rows are read here and there. Windows takes no advice.
            whole.madvise(mmap.MADV_RANDOM)
        array = numpy.frombuffer(whole, dtype, math.prod(shape), start)
        array = array.reshape(shape, order="F" if is_fortran else "C")
        return numpy.require(array, requirements=["ALIGNED"])  # Format 1 did not align them.


def release_pages(array: numpy.ndarray) -> None:
    """Reading a mapped row keeps its neighbours in memory too, and so in time the whole array."""
    source: Any = array
    while isinstance(source, (numpy.ndarray, memoryview)):
        source = source.obj if isinstance(source, memoryview) else source.base
    if isinstance(source, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        source.madvise(mmap.MADV_DONTNEED)


def _check_contents(path: Path, container: zipfile.ZipFile, members: Members) -> None:
    if sum(member.file_size for member in container.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} is refused: it unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB, the "
            "limit. Tag with the model's archive instead."
        )
    manifest = members[MANIFEST]
    if (version := manifest["format_version"]) > EXPORT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this at_allennlp reads exports up to "
            f"{EXPORT_VERSION}. Upgrade at_allennlp."
        )
    if missing := set(manifest.get("members", ())).difference(members):
        raise ValueError(f"it has no {min(missing)}")


def encoded(name: str, content: Any) -> bytes:
    if name.endswith(".json"):
        return json.dumps(content, indent=2 if name == MANIFEST else None).encode()
    if name.endswith(".npy"):
        numpy.save(stream := io.BytesIO(), content, allow_pickle=False)
        return stream.getvalue()
    return content


def decoded(name: str, content: bytes) -> Any:
    if name.endswith(".json"):
        return json.loads(content)
    if name.endswith(".npy"):
        return numpy.load(io.BytesIO(content), allow_pickle=False)
    return content


def is_export(path: Path) -> bool:
    """By its first bytes, those of a zip file. A damaged one is known by its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2)
    return start == b"PK" or (path.suffix.lower() == ".zip" and start != b"\x1f\x8b")
