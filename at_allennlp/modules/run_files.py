"""Frozen tables that are written once to a run's `vectors` folder, and archived from there."""

import inspect
import json
import pickle
import re
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Optional, TypeVar, Union

import torch

from at_allennlp.files import write_once
from at_allennlp.runtime.exported.container import Members, decoded, encoded

VECTORS = "vectors"
ENTRIES = "entries.json"
WORD_LISTS = "word-lists"  # No column's own table can have this name.
CONTEXT = "context-encoder"  # nor this
COMBINATIONS = "tag-combinations"  # nor this
_SPLITTER = "text-splitter"  # nor this

Loaded = TypeVar("Loaded")


class _TensorUnpickler(pickle.Unpickler):
    """Builds tensors and plain containers, and imports nothing else."""

    _DATA = re.compile(
        r"collections\.OrderedDict|torch\.(Size|[A-Z]\w+Storage)"
        r"|torch\._utils\._rebuild_(tensor|tensor_v2|parameter)"
    )

    def find_class(self, module: str, name: str) -> Any:
        if not self._DATA.fullmatch(f"{module}.{name}"):
            raise pickle.UnpicklingError(f"{module}.{name} is not data")
        return super().find_class(module, name)


def load_tensors(path: Union[str, Path]) -> Any:
    """Tensors and plain data alone."""
    if "weights_only" in inspect.signature(torch.load).parameters:
        return torch.load(path, map_location="cpu", weights_only=True)
    # What follows is for Python 3.10's torch, 1.12, which would run an archive of TorchScript.
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise pickle.UnpicklingError("TorchScript is not data")
    restricted = SimpleNamespace(
        __name__="pickle",
        Unpickler=_TensorUnpickler,
        load=lambda file, **options: _TensorUnpickler(file, **options).load(),
    )
    return torch.load(path, map_location="cpu", pickle_module=restricted)


def stored_folder(serialization_dir: Optional[str], name: str) -> Optional[Path]:
    return None if serialization_dir is None else Path(serialization_dir, VECTORS, name)


def stored_table(
    serialization_dir: Optional[str],
    name: str,
    write: Callable[[Path], object],
    read: Callable[[Path], Loaded],
) -> Loaded:
    """Read one of a run's tables, having first written it if it is not there.

    `read` must load or map: an archive's folder is deleted once the model has loaded.
    """
    if serialization_dir is None:
        with tempfile.TemporaryDirectory() as scratch:
            return stored_table(scratch, name, write, read)
    return read(write_once(Path(serialization_dir, VECTORS, name), write))


def stored_json(serialization_dir: Optional[str], name: str, make: Callable[[], Any]) -> Any:
    """Plain data that is made once, when training begins, and read back from then on."""
    return stored_table(
        serialization_dir,
        name,
        lambda folder: (folder / ENTRIES).write_text(json.dumps(make()), encoding="ascii"),
        lambda folder: json.loads((folder / ENTRIES).read_bytes()),
    )


def stored_if_any(serialization_dir: Optional[str], name: str) -> Any:
    """What `stored_json` has written, or else an empty dictionary."""
    folder = stored_folder(serialization_dir, name)
    return json.loads((folder / ENTRIES).read_bytes()) if folder and folder.exists() else {}


def store_splitter(run: Path, members: Members) -> Members:
    def write(folder: Path) -> None:
        for name, content in members.items():
            (folder / name).write_bytes(encoded(name, content))

    return stored_table(str(run), _SPLITTER, write, _read_members)


def stored_splitter(serialization_dir: Optional[str]) -> Optional[Members]:
    folder = stored_folder(serialization_dir, _SPLITTER)
    return _read_members(folder) if folder and folder.exists() else None


def _read_members(folder: Path) -> Members:
    return {path.name: decoded(path.name, path.read_bytes()) for path in sorted(folder.iterdir())}
