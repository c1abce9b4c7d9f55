"""What a model must remember beside its weights, kept as at_allennlp.json in runs and archives."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Optional

from at_allennlp.errors import InputError
from at_allennlp.files import read_json, write_json
from at_allennlp.formats.labels.prefixes import STANDARD, Spelling
from at_allennlp.formats.tagged_text import Column
from at_allennlp.sentence import TAGS

ARCHIVE = "model.tar.gz"
EXPORT = "tagger.zip"
FORMAT_FILE = "at_allennlp.json"
MANIFEST = "export.json"  # within an export
FORMAT_VERSION = 2

# Format 1 kept these as vocabulary namespaces of one entry each.
SCHEME, EXTENSION, SIZE = "scheme_labels", "extension_labels", "size_labels"
_FORMAT_1_HEAD = re.compile(r"^(module\.)?(?=(projection|decoder)\.)")


@dataclass
class ModelRecord:
    """The choices that training made from the data, which a config alone does not give."""

    columns: list[Column] = field(default_factory=lambda: [Column()])
    left_out: list[str] = field(default_factory=list)  # columns that the corpus lacked
    size: str = "small"
    file_kind: str = ""  # the training file's extension
    revisions: dict[str, Optional[str]] = field(default_factory=dict)  # by Hugging Face model
    # The settings of the model that this one started from, which stand in for the config's.
    inherited: dict[str, Any] = field(default_factory=dict)
    marks: dict[str, int] = field(default_factory=dict)  # how often training had `’`, `'` and so on

    def write(self, folder: Path) -> None:
        write_json(folder / FORMAT_FILE, {"format_version": FORMAT_VERSION, **self.to_json()})

    def to_json(self) -> dict[str, Any]:
        content = asdict(self)
        for key in ("inherited", "marks"):
            if not content[key]:
                del content[key]
        for column, entry in zip(self.columns, content["columns"]):
            if column.spelling == STANDARD:  # Earlier releases can then open the model too.
                del entry["spelling"]
            if not column.from_xpos:
                del entry["from_xpos"]
        return content

    @classmethod
    def read(cls, folder: Path) -> Optional["ModelRecord"]:
        """The record of a run folder or an unpacked archive. None before training has made one."""
        content = check_format(folder)
        if content.pop("format_version") == FORMAT_VERSION:
            try:
                return cls.from_json(content)
            except ValueError:
                raise _damaged(folder) from None
        if not (folder / "vocabulary").is_dir():
            return None

        def entries(namespace: str) -> list[str]:
            path = folder / "vocabulary" / f"{namespace}.txt"
            return path.read_text(encoding="utf-8").split() if path.exists() else []

        return cls.from_format_1(entries)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "ModelRecord":
        with suppress(AttributeError, KeyError, TypeError):
            columns = [
                Column(**{**each, "spelling": Spelling(**each.get("spelling", {}))})
                for each in content["columns"]
            ]
            record = cls(**{**content, "columns": columns})
            # A column's name becomes part of a path.
            if record.columns and all(str(each.name).isidentifier() for each in record.columns):
                return record
        raise ValueError("its record of the columns is unusable")

    @classmethod
    def from_format_1(cls, entries: Callable[[str], Iterable[str]]) -> "ModelRecord":
        """`entries` gives a vocabulary's namespace. AllenNLP's default loop writes this too."""
        scheme, extension, size = (next(iter(entries(n)), None) for n in (SCHEME, EXTENSION, SIZE))
        kind = (extension or "").removeprefix(".")
        return cls([Column(TAGS, scheme)], size=size or "small", file_kind=kind)


def with_current_names(weights: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had its one head's weights at the top of the model. Others pass unchanged."""
    return {_FORMAT_1_HEAD.sub(rf"\1heads.{TAGS}.", name): value for name, value in weights.items()}


def check_format(folder: Path) -> dict[str, Any]:
    """The format file's content. A folder without one is of format 1."""
    path = folder / FORMAT_FILE
    content = (read_json(path) or {}) if path.exists() else {"format_version": 1}
    version = content.get("format_version")
    if not isinstance(version, int):
        raise _damaged(folder)
    if version > FORMAT_VERSION:
        raise InputError(
            f"This model has format version {version}, and this at_allennlp reads up to "
            f"{FORMAT_VERSION}. Upgrade at_allennlp."
        )
    return content


def _damaged(folder: Path) -> InputError:
    return InputError(f"{folder / FORMAT_FILE} is damaged. Copy the model again.")
