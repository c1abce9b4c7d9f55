"""Tagged sentences from Python, as a file, so that they are read and checked as any other."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.formats.source import PathLike

Data = PathLike | Iterable[Any]

_SHAPES = (
    "Give a path, (words, tags) pairs, or records such as {'tokens': [...], 'tags': [...]}: one "
    "split of a data set, or a table's to_dict('records')."
)


@contextmanager
def as_file(data: Data, name: str) -> Iterator[Path]:
    """A path stands for itself. Errors within the block call the data `name`, and count from 1."""
    if isinstance(data, (str, os.PathLike)):
        yield Path(data).expanduser()
        return
    with TemporaryDirectory(prefix="at_allennlp_") as folder:
        path = Path(folder, f"{name}.jsonl")
        try:
            with path.open("w", encoding="utf-8") as file:
                file.writelines(_lines(data, name))
            yield path
        except InputError as error:
            message = str(error).replace(f"{path}, line", f"{name}, item")
            raise InputError(message.replace(str(path), name)) from None


def _lines(data: Iterable[Any], name: str) -> Iterator[str]:
    # A Hugging Face data set holds numbers for its labels, and knows their names.
    features = getattr(data, "features", None) or {}
    inner: dict[str, Any] = {
        key: getattr(feature, "feature", None) for key, feature in features.items()
    }
    label_names = {key: own.names for key, own in inner.items() if hasattr(own, "names")}
    for number, item in enumerate(data, 1):
        if isinstance(item, (tuple, list)) and len(item) == 2:
            item = {"tokens": item[0], "tags": item[1]}
        if not isinstance(item, Mapping):
            raise InputError(f"{name}, item {number}: this is no pair and no record. {_SHAPES}")
        record = dict(item)
        for key, names in label_names.items():
            if record.get(key) is not None:
                record[key] = [names[n] if n >= 0 else None for n in record[key]]
        yield json.dumps(record, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    """Arrays become lists. Other objects, such as dates, can be neither words nor tags."""
    return value.tolist() if hasattr(value, "tolist") else {"type": type(value).__name__}
