"""Opening the encoder that a model was trained with: in 8 bits from the cache, or in floats."""

import logging
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.common import file_utils

from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, read_json, write_json, write_once, writing_under
from at_allennlp.modules.cache import key_of
from at_allennlp.modules.inputs.context.encoder import STAND_IN, EncoderFiles, TransformersEncoder
from at_allennlp.modules.inputs.input_table import SOURCE, source_of
from at_allennlp.runtime.context import Encoder, Excerpt, Passage
from at_allennlp.runtime.exported import container
from at_allennlp.runtime.exported.encoder import FOLDER, RoundedEncoder

logger = logging.getLogger(__name__)

ROUNDING_VERSION = 1  # It goes into the caches' keys. Raise it when the graphs' results change.
_CPU = torch.device("cpu")
_ROUNDED = "encoder.zip"
# Its states tell one encoder from another, whatever folder it comes from.
_PROBE = tuple("The river crossed Lyon in 1998 .".split())
_PROBE_SIZE, _PROBE_LIKENESS = 32, 0.98


class NotRoundable(Exception):
    """The encoder can run only in transformers. The message names it, and says why."""


@dataclass
class EncoderSource:
    """A model stores the fields from `revision` on. `origin` is what the caches know it by."""

    name: str
    layers: Sequence[int]
    revision: Optional[str]
    origin: list[Any]
    probe: Optional[list[float]] = None
    rounded: bool = False  # whether the model learnt from the states in 8 bits

    @classmethod
    def found(cls, name: str, revision: Optional[str], layers: Sequence[int]) -> "EncoderSource":
        """For a new model."""
        files = EncoderFiles(name, revision)
        source = cls(name, layers, files.commit, files.identity())
        if os.path.isdir(name):  # An archive holds no path, so the cache keeps this one.
            with writing_under(Path(file_utils.CACHE_ROOT), CACHE_REMEDY):
                source._remembered_folder.parent.mkdir(parents=True, exist_ok=True)
                write_json(source._remembered_folder, {"folder": os.path.abspath(name)})
        try:
            with source.rounded_members() as members:
                source.probe, source.rounded = members[container.MANIFEST]["probe"], True
        except NotRoundable:
            source.probe = _probe_of(source._in_floats(_CPU))
        return source

    def open(self, device: torch.device) -> Encoder:
        """The graphs always run on the processor, and only transformers on `device`."""
        if not self.rounded:
            return self._in_floats(device)
        with self.rounded_members() as members:
            return RoundedEncoder(members)

    def rounded_members(self) -> AbstractContextManager[container.Members]:
        """What an export holds of the encoder. It is worked out once, and kept in the cache."""
        folder = _in_cache([self.origin, self.layers, ROUNDING_VERSION])
        with writing_under(Path(file_utils.CACHE_ROOT), CACHE_REMEDY):
            path = write_once(folder, self._round) / _ROUNDED
        return container.open_members(path, f"Delete {folder}, and it will be made again.")

    def _round(self, folder: Path) -> None:
        from at_allennlp.modules.inputs.context import rounding  # Importing onnx takes a while.

        encoder = self._in_floats(_CPU)
        if reason := rounding.why_not_roundable(encoder):
            raise NotRoundable(f"encoder {self.name}, {reason}")
        logger.warning("Rounding %s to 8 bits. This happens once.", self.name)
        manifest = {"format_version": container.EXPORT_VERSION, "probe": _probe_of(encoder)}
        own = rounding.rounded_members(encoder) | {SOURCE: source_of(self.name, self.revision)}
        members = {f"{FOLDER}/{name}": content for name, content in own.items()}
        with (folder / _ROUNDED).open("wb") as file:
            container.write_members(file, {container.MANIFEST: manifest, **members})

    def _in_floats(self, device: torch.device) -> TransformersEncoder:
        folder = (read_json(self._remembered_folder) or {}).get("folder")
        files = EncoderFiles(folder or self.name, self.revision)
        encoder = TransformersEncoder(files, self.layers, device)
        if self.probe and not _are_alike(self.probe, _probe_of(encoder)):
            at = f" at revision {self.revision}" if self.revision else ""
            raise InputError(
                f"{files.location} is not the encoder that this model was trained with, which "
                f"was {self.name}{at}. Set {STAND_IN} to a folder that holds that one."
            )
        return encoder

    @property
    def _remembered_folder(self) -> Path:
        return _in_cache(self.origin).with_suffix(".json")


def _in_cache(identity: Any) -> Path:
    return Path(file_utils.CACHE_ROOT, "encoders", key_of(identity).hex())


def _probe_of(encoder: Encoder) -> list[float]:
    (states,) = encoder.states([Excerpt(Passage(_PROBE), 0, len(_PROBE))])
    states = states[:, :_PROBE_SIZE].astype(float)
    return (states - states.mean(0)).round(3).ravel().tolist()


def _are_alike(one: list[float], other: list[float]) -> bool:
    """Not exactly, as machines compute in different precisions."""
    return len(one) == len(other) and numpy.corrcoef(one, other)[0, 1] > _PROBE_LIKENESS
