"""Loading a model from an archive or a run folder, without running code that it names."""

import inspect
import json
import pickle
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Optional, Union

import torch
from allennlp.common import Params, Registrable
from allennlp.common.checks import ConfigurationError, check_for_gpu
from allennlp.common.file_utils import cached_path
from allennlp.common.util import import_module_and_submodules
from allennlp.models import Model
from allennlp.models.archival import Archive, _load_dataset_readers, get_weights_path, load_archive

import at_allennlp.models.predictor  # noqa: F401 (registers it, and every part of the model)
import at_allennlp.modules.inputs.old_transformers  # noqa: F401
from at_allennlp.decoding.record import FORMAT_FILE, check_format
from at_allennlp.errors import InputError, quoted
from at_allennlp.files import read_json
from at_allennlp.models.archives import ARCHIVE, REMEDY, is_ours, unpacked
from at_allennlp.models.network import keep_forks_on_one_thread
from at_allennlp.modules.run_files import load_tensors
from at_allennlp.runtime.exported.container import is_export

# Keys with which a config opens another archive, fetches and runs code, or writes where it likes.
_UNSAFE_KEYS = ("_pretrained", "archive_file", "trust_remote_code", "serialization_dir")
# The parts of a config that are built when a model is loaded.
_LOADED_PARTS = ("model", "dataset_reader", "validation_dataset_reader", "vocabulary")


def load_model(
    path: Union[str, Path],
    cuda_device: int = -1,
    *,
    packages: Sequence[str] = (),
    change_config: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    weights_file: Optional[str] = None,
) -> Archive:
    """As `load_archive`, for a config that names registered parts or classes in `packages`."""
    path = archive_or_folder(Path(path))
    check_for_gpu(cuda_device)
    keep_forks_on_one_thread()
    for package in packages:
        import_module_and_submodules(package)
    with unpacked(path) as folder, registered_names_only(path, packages):
        check_format(folder)
        config = _read_config(path, folder)
        _refuse_unsafe_keys(path, folder, config)
        config, weights = change_config(config), _checked_weights(path, folder, weights_file)
        try:
            return _build(config, folder, weights, cuda_device)
        except ConfigurationError:
            # Slow to import, so left until a model turns out to need it.
            import_module_and_submodules("allennlp_models")
            return _build(config, folder, weights, cuda_device)


def load_checked_archive(
    archive_file: str, weights_file: Optional[str] = None, **options: Any
) -> Archive:
    """`load_archive` for AllenNLP's own commands, which serve models of any kind."""
    path = given = Path(cached_path(archive_file))
    if path.is_file() or (path / FORMAT_FILE).exists():
        path = archive_or_folder(path)
    with unpacked(path) as folder:
        check_format(folder)
        if given.is_file() and is_ours(config := _read_config(path, folder)):
            _refuse_unsafe_keys(path, folder, config)
        weights = _checked_weights(path, folder, weights_file)
        return load_archive(folder, weights_file=str(weights), **options)


def archive_or_folder(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist. {REMEDY}")
    if is_export(path):
        raise InputError(f"{path} is an export, and this needs the model's archive. {REMEDY}")
    if (path / ARCHIVE).is_file():
        check_format(path)
        # The archive has a checksum. But until a run ends, its folder may have later weights.
        if (path / "metrics.json").exists() or not (path / "best.th").exists():
            return path / ARCHIVE
    return path


def _read_config(path: Path, folder: Path) -> dict[str, Any]:
    # As JSON, where AllenNLP would evaluate Jsonnet, which can read files and the environment.
    config = read_json(folder / "config.json")
    if config is None or not {"model", "dataset_reader"} <= config.keys():
        raise InputError(f"{path} is not a whole model: it has no usable config.json. {REMEDY}")
    return config


def _refuse_unsafe_keys(path: Path, folder: Path, config: dict[str, Any]) -> None:
    def refuse_unsafe(part: dict[str, Any]) -> dict[str, Any]:
        for key in filter(part.get, _UNSAFE_KEYS):
            raise InputError(
                f"{path} is refused: `{key}` in its config would reach outside "
                "the model. If you trust it, unpack it and give the folder to `allennlp predict`."
            )
        return part

    loaded = [*map(config.get, _LOADED_PARTS), check_format(folder).get("inherited")]
    json.loads(json.dumps(loaded), object_hook=refuse_unsafe)


def _checked_weights(path: Path, folder: Path, weights_file: Optional[str]) -> Path:
    path, weights = Path(weights_file or path), Path(weights_file or get_weights_path(folder))
    if not weights.is_file() or not (folder / "vocabulary").is_dir():
        raise InputError(f"{path} has no weights or no vocabulary. {REMEDY}")
    try:
        if zipfile.is_zipfile(weights):  # torch itself does not look at the checksums.
            with zipfile.ZipFile(weights) as parts:
                if part := parts.testzip():
                    raise zipfile.BadZipFile(f"bad checksum for {part}")
        load_tensors(weights)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is refused: its weights are not plain tensors, and loading them could run "
            f"code. {REMEDY}"
        ) from None
    except (zipfile.BadZipFile, RuntimeError, EOFError, KeyError, IndexError) as error:
        cause = str(error).partition(". ")[0]
        raise InputError(f"{path}: its weights are damaged ({cause}). {REMEDY}") from error
    return weights


def _build(config: dict[str, Any], folder: Path, weights: Path, cuda_device: int) -> Archive:
    params = Params(config)
    readers = _load_dataset_readers(params.duplicate(), str(folder))
    # Layers start from random weights, and the caller's own draws should not depend on that.
    with torch.random.fork_rng(devices=[]):
        model = Model.load(params.duplicate(), str(folder), str(weights), cuda_device)
    return Archive(model.eval(), params, *readers, meta=None)


_guard: ContextVar[Optional[tuple[Path, Sequence[str]]]] = ContextVar("guard", default=None)


@contextmanager
def registered_names_only(path: Path, packages: Sequence[str]) -> Iterator[None]:
    """While parts are built from the config of the model at `path`."""
    token = _guard.set((path, packages))
    try:
        yield
    finally:
        _guard.reset(token)


def _is_registered_class(base: type, name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    found = vars(sys.modules[module]).get(attribute) if module in sys.modules else None
    return any(found is kind for kind, _ in Registrable._registry[base].values())


_resolve_any_name = inspect.getattr_static(Registrable, "resolve_class_name").__func__


def _resolve_class_name(base: type, name: str) -> Any:
    guard = _guard.get()
    if guard is not None and "." in name and name not in Registrable._registry[base]:
        path, packages = guard
        is_allowed = any(name.startswith(f"{package}.") for package in packages)
        if not is_allowed and not _is_registered_class(base, name):
            raise InputError(
                f"{path} is refused: its config names {quoted(name)}, which is not a registered "
                f"{base.__name__}. If you trust that code, give its package to --include-package "
                "(in Python, to `packages`)."
            )
    return _resolve_any_name(base, name)


# Every type that a config names, at any depth, is resolved here, and one with a dot is imported.
Registrable.resolve_class_name = classmethod(_resolve_class_name)
