"""An export is a zip file of data: JSON, arrays and ONNX graphs. docs/export.md lists them."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from at_allennlp.errors import InputError
from at_allennlp.formats.source import open_bytes

EXPORT_VERSION = 1
MANIFEST = "export.json"
MAX_UNPACKED_BYTES = 2 * 10**9

Members = Mapping[str, Any]  # by name: JSON's data, an array or bytes, as its extension says

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_FIXED_DATE = (1980, 1, 1, 0, 0, 0)  # so that one model always gives the same bytes


def write_members(file: IO[bytes], members: Members) -> None:
    # Some members are optional, so only a list shows that one is missing.
    manifest = members[MANIFEST] | {"members": list(members)}
    with zipfile.ZipFile(file, "w") as container:
        for name, content in {**members, MANIFEST: manifest}.items():
            # Numbers hardly shrink, and unpacking them would slow every start.
            is_numbers = name.endswith((".npy", ".onnx"))
            method = zipfile.ZIP_STORED if is_numbers else zipfile.ZIP_DEFLATED
            entry = zipfile.ZipInfo(name, _FIXED_DATE)
            entry.external_attr = 0o644 << 16
            container.writestr(entry, encoded(name, content), method)


def read_contents(path: Path) -> dict[str, bytes]:
    """Every member's bytes, each held to its checksum."""
    with open_bytes(path) as file:
        try:
            with zipfile.ZipFile(file) as container:
                _check_contents(path, container)
                return {name: container.read(name) for name in container.namelist()}
        except InputError:
            raise
        except _DAMAGE as error:
            raise damaged(path, error) from error


def damaged(path: Path, cause: Exception) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a whole export ({cause}). Copy it again, or make it anew "
        "with `at-allennlp export`."
    )


def _check_contents(path: Path, container: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in container.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} is refused: it unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB, the "
            "limit. Tag with the model's archive instead."
        )
    if MANIFEST not in container.namelist():
        raise ValueError(f"it has no {MANIFEST}")
    manifest = json.loads(container.read(MANIFEST))
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise ValueError("it has no format version")
    if version > EXPORT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this at_allennlp reads exports up to "
            f"{EXPORT_VERSION}. Upgrade at_allennlp."
        )
    if missing := set(manifest.get("members", ())).difference(container.namelist()):
        raise ValueError(f"it has no {min(missing)}")


def encoded(name: str, content: Any) -> bytes:
    if name.endswith(".json"):
        return json.dumps(content, indent=2 if name == MANIFEST else None).encode()
    if name.endswith(".npy"):
        import numpy

        numpy.save(stream := io.BytesIO(), content, allow_pickle=False)
        return stream.getvalue()
    return content


def decoded(name: str, content: bytes) -> Any:
    if name.endswith(".json"):
        return json.loads(content)
    if name.endswith(".npy"):
        import numpy  # Late, so that `opening` can do something else meanwhile.

        return numpy.load(io.BytesIO(content), allow_pickle=False)
    return content


def is_export(path: Path) -> bool:
    """By its first bytes, those of a zip file. A damaged one is known by its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2)
    return start == b"PK" or (path.suffix.lower() == ".zip" and start != b"\x1f\x8b")
