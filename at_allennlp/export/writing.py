"""Writing an export: on request, and into the folder of a run that has just ended."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Optional

import torch
from allennlp.models import Model

from at_allennlp import __version__
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.decoding.record import EXPORT
from at_allennlp.files import read_json, without_paths
from at_allennlp.formats.destination import open_destination
from at_allennlp.models.network import TorchNetwork
from at_allennlp.runtime.exported.container import EXPORT_VERSION, MANIFEST, write_members
from at_allennlp.tagger import weights_checksum

logger = logging.getLogger(__name__)

_runs_export: ContextVar[bool] = ContextVar("runs_export", default=True)


def write_export(
    model: Model,
    reader: TaggedTextReader,
    config: dict[str, Any],
    run: Path,
    path: Path,
    weights: Optional[str] = None,
) -> None:
    """`run` is the folder with the model's scores, if it still has them.

    `weights` is the `weights_checksum` of the archive or folder that the model came from.
    """
    from at_allennlp.export.members import model_members  # Importing onnx takes a while.

    with torch.no_grad():
        members = model_members(model.eval())
    network = TorchNetwork(model, reader)
    record = network.record.to_json()
    record |= {
        key: without_paths(record[key]) for key in record.keys() & {"revisions", "inherited"}
    }
    scores = {name: read_json(run / f"{name}.json") for name in ("data", "metrics")}
    manifest = {
        "format_version": EXPORT_VERSION,
        "written_by": f"at_allennlp {__version__}",
        "weights_sha256": weights,
        "record": record,
        "reader": reader.options.settings(),
        "has_own_reader": network.has_own_reader,
        "pretrained": [members[name] for name in members if name.endswith("/source.json")],
        "training": without_paths({"config": config, **scores}),
    }
    with open_destination(path) as file:
        write_members(file, {MANIFEST: manifest, **members})


def export_run(model: Model, reader: TaggedTextReader, folder: Path) -> None:
    if not _runs_export.get():
        return
    from at_allennlp.export.members import NotExportable

    try:
        config = read_json(folder / "config.json") or {}
        write_export(model, reader, config, folder, folder / EXPORT, weights_checksum(folder))
    except NotExportable as refusal:
        logger.info("There is no %s: %s.", EXPORT, refusal.reason)


@contextmanager
def without_exports() -> Iterator[None]:
    """For a study, whose runs are there to be compared."""
    token = _runs_export.set(False)
    try:
        yield
    finally:
        _runs_export.reset(token)
