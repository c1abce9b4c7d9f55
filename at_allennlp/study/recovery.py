"""Telling a finished run from one that was killed, and making the latter safe to resume."""

import shutil
import zipfile
from pathlib import Path

from at_allennlp.files import read_json, write_json
from at_allennlp.models.archives import ARCHIVE, is_whole

_STAMP = "finished.json"


def is_finished(folder: Path, needs_archive: bool = True) -> bool:
    if not needs_archive and not (folder / ARCHIVE).exists():
        return is_trained(folder)
    # AllenNLP archives an interrupted training too, but writes no metrics.json for it.
    if read_json(folder / "metrics.json") is None or not (folder / ARCHIVE).is_file():
        return False
    stamp = read_json(folder / _STAMP) or {}
    return stamp.get("archive") == _size_and_time(folder / ARCHIVE) or is_whole(folder / ARCHIVE)


def is_trained(folder: Path) -> bool:
    """Whether at most the archive is left to write."""
    return read_json(folder / "metrics.json") is not None and zipfile.is_zipfile(folder / "best.th")


def mark_finished(folder: Path, seconds: float | None) -> None:
    """Deletes the checkpoints, and leaves a stamp that saves unpacking the archive again."""
    delete_checkpoints(folder)
    write_json(folder / _STAMP, {"archive": _size_and_time(folder / ARCHIVE), "seconds": seconds})


def recorded_seconds(folder: Path) -> float | None:
    """How long the run took, if it ran in one go."""
    return (read_json(folder / _STAMP) or {}).get("seconds")


def delete_checkpoints(folder: Path) -> None:
    for path in [*folder.glob("model_state_e*.th"), *folder.glob("training_state_e*.th")]:
        path.unlink(missing_ok=True)


def prepare_to_train(folder: Path) -> bool:
    """Returns whether the run will resume. Without a whole checkpoint, the folder is emptied."""
    # torch writes zip files, whose directory comes last.
    resumes = any(
        zipfile.is_zipfile(path)
        and zipfile.is_zipfile(folder / path.name.replace("training_", "model_"))
        for path in folder.glob("training_state_e*.th")
    )
    if not resumes and folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(exist_ok=True)
    # An archive made on an interruption must not meet the metrics of the whole training.
    for name in (ARCHIVE, "metrics.json", _STAMP):
        (folder / name).unlink(missing_ok=True)
    return resumes


def _size_and_time(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
