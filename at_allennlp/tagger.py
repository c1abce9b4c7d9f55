"""The `Tagger` that users load. The choice between an export and an archive is made here."""

import hashlib
import tarfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Optional, Union

from at_allennlp.decoding.record import ARCHIVE, EXPORT, check_format
from at_allennlp.errors import InputError
from at_allennlp.installation import MISSING_ALLENNLP, has_allennlp
from at_allennlp.runtime.exported.container import MANIFEST, is_export, open_members
from at_allennlp.runtime.exported.network import open_export
from at_allennlp.runtime.tagger import BaseTagger


class Tagger(BaseTagger):
    """A trained model, ready to tag. Get one from `Tagger.load`. Threads may share it.

    `columns` names what it predicts. `labels` and `scheme` are those of the first column.
    Span tags are spelled as in the training file.
    """

    @classmethod
    def load(
        cls, path: Union[str, Path], cuda_device: int = -1, packages: Sequence[str] = ()
    ) -> "Tagger":
        """`path` is an export, a model.tar.gz or a run folder, whose export is preferred on a CPU.

        `packages` hold parts of your own.
        """
        if not Path(path).exists():
            raise InputError(
                f"{path} does not exist. Give a model.tar.gz, a {EXPORT} or their run folder."
            )
        if export := find_export(Path(path), cuda_device):
            return cls(open_export(export))
        if not has_allennlp():
            raise InputError(MISSING_ALLENNLP)
        # Imported late, as they bring in torch and AllenNLP.
        from at_allennlp.models.loading import load_model
        from at_allennlp.models.network import TorchNetwork

        archive = load_model(path, cuda_device, packages=packages)
        return cls(TorchNetwork(archive.model, archive.validation_dataset_reader))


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
