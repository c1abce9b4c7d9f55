"""Writing model.tar.gz whole or not at all, and unpacking one that may be damaged or hostile."""

import glob
import gzip
import io
import json
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, Optional, Union

from at_allennlp.decoding.record import ARCHIVE, FORMAT_FILE
from at_allennlp.errors import InputError, quoted
from at_allennlp.files import replacing, without_paths, writing_under
from at_allennlp.formats.source import open_bytes
from at_allennlp.modules.run_files import VECTORS
from at_allennlp.signals import signals_held

MAX_UNPACKED_BYTES = 8 * 10**9
MAX_MEMBERS = 10_000
REMEDY = "Give a model.tar.gz that `allennlp train` wrote, or its run folder."

_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error)
_BLOCK_BYTES = 1 << 20
_BUILT_PARTS = ("model", "dataset_reader", "validation_dataset_reader")
# What these settings name is in the archive, or is found again without its path.
_READ_ONCE = ("pretrained_file", "initializer", "subword_vectors", "context")


def write_archive(
    serialization_dir: Union[str, Path],
    weights: str = "best.th",
    include_in_archive: Optional[list[str]] = None,
) -> str:
    """As AllenNLP's `archive_model`, with all that a tagger needs, and no word of who made it."""
    folder = Path(serialization_dir)
    config = json.loads((folder / "config.json").read_bytes())
    if is_ours(config):
        built = {key: shareable_settings(config[key]) for key in _BUILT_PARTS if key in config}
        config = without_paths(config) | built
    content = json.dumps(config, indent=4).encode()
    patterns = ["vocabulary", "meta.json", *(include_in_archive or [])]
    if (folder / FORMAT_FILE).exists():
        patterns += [FORMAT_FILE, VECTORS]
    names = {name for pattern in patterns for name in glob.glob(pattern, root_dir=folder)}
    remedy = "Make room there, and add `--recover` to write the archive."
    with signals_held(), writing_under(folder, remedy), replacing(folder / ARCHIVE) as partial:
        with tarfile.open(partial, "w:gz", dereference=True) as tar:
            member = _anonymous(tar.gettarinfo(folder / "config.json", "config.json"))
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
            tar.add(folder / weights, "weights.th", filter=_anonymous)
            for name in sorted(names):
                tar.add(folder / name, name, filter=_anonymous)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
    return str(folder / ARCHIVE)


def is_ours(config: dict[str, Any]) -> bool:
    model = config.get("model")
    is_tagger = isinstance(model, dict) and model.get("type") == "sequence_tagger"
    return is_tagger or config.get("type") == "tagging"


def shareable_settings(part: Any) -> Any:
    """A model's settings with no path but those that loading opens again."""
    if not isinstance(part, dict):
        return part
    return {
        key: without_paths(value, key) if key in _READ_ONCE else shareable_settings(value)
        for key, value in part.items()
    }


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary folder with the archive's files, all checked. A folder stands for itself."""
    if path.is_dir():
        yield path
        return
    remedy = f"{path} has to be unpacked there; set TMPDIR to a folder with room for it."
    scratch = Path(tempfile.gettempdir())
    with writing_under(scratch, remedy):
        folder = tempfile.TemporaryDirectory(prefix="at_allennlp_")
    with folder:
        with writing_under(scratch, remedy):
            _unpack(path, Path(folder.name))
        yield Path(folder.name)


def is_whole(path: Path) -> bool:
    try:
        return {"config.json", "weights.th"} <= {member.name for member, _ in _members(path)}
    except InputError:
        return False


def _unpack(path: Path, folder: Path) -> None:
    for member, content in _members(path):
        target = folder / member.name
        try:
            (target if content is None else target.parent).mkdir(parents=True, exist_ok=True)
            if content is not None:
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file, _BLOCK_BYTES)
        except (*_DAMAGE, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            raise _damaged(path, error) from error


def _members(path: Path) -> Iterator[tuple[tarfile.TarInfo, Optional[IO[bytes]]]]:
    """Each file with its content, and each folder. The checksum is tested after the last."""
    try:
        with open_bytes(path) as file, gzip.open(file) as stream:
            bounded: Any = _Bounded(stream, path)
            with tarfile.open(fileobj=bounded, mode="r:") as tar:
                size = 0
                for count, member in enumerate(tar, 1):
                    _check_member(path, member)
                    size += member.size
                    if size > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
                        raise _too_large(path)
                    yield member, tar.extractfile(member)
            while bounded.read(_BLOCK_BYTES):
                pass
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def _check_member(path: Path, member: tarfile.TarInfo) -> None:
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts or "\0" in member.name:
        problem = "would be written outside the model's folder"
    elif not (member.isfile() or member.isdir()):
        problem = "is a link or a device"
    else:
        return
    raise InputError(f"{path} is refused: its member {quoted(member.name)} {problem}. {REMEDY}")


class _Bounded:
    """A stream with a limit. tarfile reads a header's extension whole, whatever size it claims."""

    def __init__(self, stream: gzip.GzipFile, path: Path) -> None:
        self._stream, self._path = stream, path
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * _BLOCK_BYTES:
            raise tarfile.ReadError("a header is far too long")
        if self.tell() > MAX_UNPACKED_BYTES:
            raise _too_large(self._path)
        return self._stream.read(size)


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a whole model ({error}). Copy or download it again. {REMEDY}"
    )


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is refused: it unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB or "
        f"{MAX_MEMBERS:,} files, the limits. If you trust it, unpack it and give the folder."
    )
