"""The `Tagger` that users load. The choice between an export and an archive is made here."""

import hashlib
import mmap
import os
import sys
import tarfile
import threading
import weakref
import zlib
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Optional, Union

from at_allennlp.decoding.record import ARCHIVE, EXPORT, check_format
from at_allennlp.errors import InputError
from at_allennlp.evaluation.gold import read_gold
from at_allennlp.evaluation.tagger_scores import metrics_of, score
from at_allennlp.files import read_json
from at_allennlp.formats.json.corpora import Data, as_file
from at_allennlp.installation import MISSING_ALLENNLP, has_allennlp
from at_allennlp.runtime.exported.container import MANIFEST, is_export, open_members
from at_allennlp.runtime.exported.network import open_export
from at_allennlp.runtime.tagger import BaseTagger, Network, with_min_probability
from at_allennlp.runtime.threads import is_worker_process, thread_count

_MOST_RECEIVED = 4  # models that a process keeps open after they have come in pickles


class Tagger(BaseTagger):
    """A trained model, ready to tag. Get one from `Tagger.load`. Threads may share it.

    `columns` names what it predicts. `labels` and `scheme` are those of the first column.
    Span tags are spelled as in the training file.
    """

    stored: Optional["StoredModel"] = None

    @classmethod
    def load(
        cls, path: Union[str, Path], cuda_device: int = -1, packages: Sequence[str] = ()
    ) -> "Tagger":
        """`path` is an export, a model.tar.gz or a run folder, whose export is preferred on a CPU.

        It may be a URL. `packages` hold parts of your own.
        """
        stored = StoredModel(local_path(path), cuda_device, tuple(packages))
        tagger = cls(stored.network)
        tagger.stored = stored
        return tagger

    def evaluate(self, data: Data, **reading: Any) -> dict[str, float]:
        """The metrics on a file, pairs or records. `reading` has a reader's settings by name."""
        with as_file(data, "data") as path:
            gold = read_gold(self.network, path, reading)
        return metrics_of(self.network, score(self.network, gold))

    def __getstate__(self) -> dict[str, Any]:
        """In the network's place stands all that the stored model does not say of it."""
        return vars(self) | ({"network": self.network.min_probability} if self.stored else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.stored:
            self.network = with_min_probability(self.stored.network, state["network"])


class StoredModel:
    """A network and its file, which is held open to outlive its name. A pickle holds the file.

    `training` has the run's config, data and metrics, as far as they are known.
    """

    def __init__(self, path: Path, cuda_device: int = -1, packages: tuple[str, ...] = ()) -> None:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Give a model.tar.gz, a {EXPORT} or their run folder."
            )
        self._options = cuda_device, packages
        self.network: Network
        if export := find_export(path, cuda_device):
            self.network = exported = open_export(export)
            self.path, self.training = export, exported.manifest.get("training", {})
        elif has_allennlp():
            # Imported late, as they bring in torch and AllenNLP.
            from at_allennlp.models.loading import archive_or_folder, load_model
            from at_allennlp.models.network import TorchNetwork

            self.path = archive_or_folder(path)
            archive = load_model(path, cuda_device, packages=packages)
            self.network = TorchNetwork(archive.model, archive.validation_dataset_reader)
            self.training = {key: read_json(path / f"{key}.json") for key in ("data", "metrics")}
            self.training["config"] = archive.config.params
        else:
            raise InputError(MISSING_ALLENNLP)
        self._file = self.path.open("rb") if self.path.is_file() else None
        if self._file:
            weakref.finalize(self, self._file.close)
            self._written = os.fstat(self._file.fileno()).st_mtime_ns

    def content(self) -> bytes:
        if self._file is None:
            raise InputError(f"{self.path} has no finished {ARCHIVE} to copy. Load its export.")
        if os.fstat(self._file.fileno()).st_mtime_ns != self._written:
            raise InputError(f"{self.path} has been written to since it was loaded. Load it again.")
        # Threads and forks would share a position in the file, and a map has none.
        return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)[:]

    @cached_property
    def _checksum(self) -> str:
        return hashlib.sha256(self.content()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, (self.content(), self._checksum, *self._options)

    def __deepcopy__(self, _: Any) -> "StoredModel":
        return self  # Tagging never changes a model.


_received: dict[tuple[Any, ...], StoredModel] = {}  # the last used last
_receiving = threading.Lock()


def _receive(content: bytes, checksum: str, *options: Any) -> StoredModel:
    """A worker may get the model with each task, and opens it only the first time."""
    key = (checksum, *options)
    with _receiving:
        _received[key] = stored = _received.pop(key, None) or _open_content(content, *options)
        if len(_received) > _MOST_RECEIVED:
            del _received[next(iter(_received))]
    return stored


def _open_content(content: bytes, *options: Any) -> StoredModel:
    with TemporaryDirectory(prefix="at_allennlp_", ignore_cleanup_errors=True) as folder:
        Path(folder, "model").write_bytes(content)
        stored = StoredModel(Path(folder, "model"), *options)
    if is_worker_process() and not stored.network.is_exported:
        sys.modules["torch"].set_num_threads(thread_count())
    return stored


def local_path(model: Union[str, Path]) -> Path:
    """A URL is fetched into AllenNLP's cache, unless that has it. AllenNLP itself is not needed."""
    if "://" not in str(model):
        return Path(model)
    try:
        from cached_path import cached_path
    except ModuleNotFoundError:
        raise InputError(f"{model} is a URL, which needs `pip install cached-path`.") from None
    root = Path(os.environ.get("ALLENNLP_CACHE_ROOT", Path.home() / ".allennlp"))
    try:
        with redirect_stdout(sys.stderr):  # Its progress would get into tagged output.
            return Path(cached_path(model, cache_dir=root / "cache"))
    except Exception as error:  # Each scheme's client has errors of its own.
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{model} cannot be fetched ({cause}). Check the address.") from error


def find_export(path: Path, cuda_device: int = -1, prefers_archive: bool = False) -> Optional[Path]:
    """The export to use for a model's path, if there is one."""
    if is_export(path):
        if cuda_device >= 0:
            raise InputError(
                f"{path} is an export, which runs on the CPU. For a GPU, give the archive."
            )
        return path
    if not (path / EXPORT).is_file():
        return None
    has_archive = (path / ARCHIVE).is_file()
    if (cuda_device >= 0 or prefers_archive) and has_archive and has_allennlp():
        return None
    check_format(path)
    if has_archive and _is_outdated(path):
        if has_allennlp():
            return None
        raise InputError(
            f"{path / ARCHIVE} has changed since {EXPORT} was made beside it. Make that anew with "
            f"`at-allennlp export`, or give {path / EXPORT} itself to tag with the older model."
        )
    return find_export(path / EXPORT, cuda_device)


def _is_outdated(run: Path) -> bool:
    """Whether a run folder's export has other weights than its archive."""
    with open_members(run / EXPORT) as members:
        # Format 1 does not say, but training made it from the folder's own weights.
        exported = members[MANIFEST].get("weights_sha256") or weights_checksum(run)
    return exported is not None and exported != weights_checksum(run / ARCHIVE)


def weights_checksum(model: Path) -> Optional[str]:
    """Of an archive's weights, or of the best in a run folder. None if they cannot be read."""
    with suppress(OSError, EOFError, tarfile.TarError, zlib.error):
        if model.is_dir():
            return hashlib.sha256((model / "best.th").read_bytes()).hexdigest()
        with tarfile.open(model) as archive:
            for member in archive:  # The weights come early, so the rest is never unpacked.
                if member.name == "weights.th" and (weights := archive.extractfile(member)):
                    return hashlib.sha256(weights.read()).hexdigest()
    return None
