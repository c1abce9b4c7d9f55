"""The format version that run folders and archives carry."""

import json
from pathlib import Path

from at_allennlp.formats.errors import InputError

FORMAT_FILE = "at_allennlp.json"
FORMAT_VERSION = 1


def write_format(folder: Path) -> None:
    (folder / FORMAT_FILE).write_text(json.dumps({"format_version": FORMAT_VERSION}) + "\n")


def check_format(folder: Path) -> None:
    """A model trained by AllenNLP's default training loop has no such file, and is version 1."""
    path = folder / FORMAT_FILE
    version = json.loads(path.read_text())["format_version"] if path.exists() else 1
    if version > FORMAT_VERSION:
        raise InputError(
            f"This model has format version {version}, and this at_allennlp reads up to "
            f"{FORMAT_VERSION}. Upgrade at_allennlp."
        )
