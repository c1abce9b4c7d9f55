"""Telling a finished run from one that was killed, and making the latter safe to resume."""

import gzip
import os
import pickle
import re
import tarfile
import zlib
from pathlib import Path
from typing import Any

import torch

from at_allennlp.study.folder import read_json, write_json

_ARCHIVE = "model.tar.gz"
_STAMP = "finished.json"


def is_finished(folder: Path) -> bool:
    # AllenNLP archives an interrupted training too, but writes no metrics.json for it.
    if read_json(folder / "metrics.json") is None or not (folder / _ARCHIVE).is_file():
        return False
    stamp = read_json(folder / _STAMP) or {}
    return stamp.get("archive") == _size_and_time(folder / _ARCHIVE) or _opens(folder / _ARCHIVE)


def is_trained(folder: Path) -> bool:
    """Whether at most the archive is left to write."""
    return read_json(folder / "metrics.json") is not None and _load(folder / "best.th") is not None


def mark_finished(folder: Path, seconds: float | None) -> None:
    """Deletes the checkpoints, and leaves a stamp that saves unpacking the archive again."""
    with (folder / _ARCHIVE).open("rb") as archive:
        os.fsync(archive.fileno())
    delete_checkpoints(folder)
    write_json(folder / _STAMP, {"archive": _size_and_time(folder / _ARCHIVE), "seconds": seconds})


def recorded_seconds(folder: Path) -> float | None:
    """How long the run took, if it ran in one go."""
    return (read_json(folder / _STAMP) or {}).get("seconds")


def delete_checkpoints(folder: Path, keep: tuple[Path, ...] = ()) -> None:
    for path in [*folder.glob("model_state_e*.th"), *folder.glob("training_state_e*.th")]:
        if path not in keep:
            path.unlink(missing_ok=True)


def rewind_to_checkpoint(folder: Path) -> bool:
    """
    Leaves the folder as it was just after its last whole checkpoint, or returns False if there is
    none. AllenNLP writes nothing atomically, and would take the newest checkpoint on trust.
    """
    for training_path in sorted(folder.glob("training_state_e*.th"), key=_numbers, reverse=True):
        model_path = folder / training_path.name.replace("training_", "model_")
        state = _load(training_path)
        if state is None or _load(model_path) is None:
            continue
        best_epoch = state["metric_tracker"]["best_epoch"]
        if best_epoch is not None and not _has_best_weights_of(folder, best_epoch):
            continue

        delete_checkpoints(folder, keep=(training_path, model_path))
        for path in folder.glob("metrics_epoch_*.json"):
            if _numbers(path)[0] >= state["epochs_completed"]:
                path.unlink()
        for name in ("metrics.json", _ARCHIVE, _STAMP):
            (folder / name).unlink(missing_ok=True)
        if best_epoch is not None:
            # The saved path is None after the first epoch, and stale if the study has moved;
            # the trainer would then test the last weights in place of the best.
            state["best_model_filename"] = str(folder / "best.th")
            torch.save(state, folder / "checkpoint.partial")
            os.replace(folder / "checkpoint.partial", training_path)
        return True
    return False


def _has_best_weights_of(folder: Path, epoch: int) -> bool:
    """best.th follows the checkpoint, so a kill can leave it missing, cut short or out of date."""
    best = folder / "best.th"
    before, after = (folder / f"metrics_epoch_{each}.json" for each in (epoch, epoch + 1))
    if _load(best) is None or not before.exists():
        return False
    written = best.stat().st_mtime_ns
    too_late = after.exists() and written > after.stat().st_mtime_ns
    return written >= before.stat().st_mtime_ns and not too_late


def _load(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu")
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
        return None


def _opens(archive: Path) -> bool:
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            names = {member.name for member in tar}
            stream.read()  # The checksum is at the very end.
    except (OSError, EOFError, tarfile.TarError, zlib.error):
        return False
    return {"config.json", "weights.th"} <= names


def _size_and_time(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path.name)]
