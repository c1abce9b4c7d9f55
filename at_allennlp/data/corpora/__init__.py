"""Where a corpus's files are. Resolved in Python, since an unset `std.extVar` stops Jsonnet."""

import os
from dataclasses import dataclass
from pathlib import Path

from allennlp.common import Registrable

from at_allennlp.errors import InputError


@dataclass(frozen=True)
class CorpusFiles:
    """The files of each split (none if there is no such split), and what they are."""

    train: list[Path]
    validation: list[Path]
    test: list[Path]
    name: str
    language: str | None = None
    release: str | None = None


class Corpus(Registrable):
    """Finds a corpus. Constructors read no file and no variable, so a config always loads."""

    def locate(self) -> CorpusFiles:
        """Find the files, downloading them if need be, or raise `InputError`."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise `InputError` if `locate` is sure to fail. Downloads nothing."""
        self.locate()


def existing_paths(setting: str, value: str | list[str] | None) -> list[Path]:
    """The files or folders that a setting names."""
    names = [] if value is None else value if isinstance(value, list) else [value]
    paths = [Path(name).expanduser().absolute() for name in names]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check {setting}.")
    return paths


def configured_folder(directory: str | None, variable: str) -> Path | None:
    """The folder named by a corpus's `directory` setting, or else by an environment variable."""
    value = directory or os.environ.get(variable)
    if not value:
        return None
    folder = Path(os.path.abspath(os.path.expanduser(value)))
    if not folder.is_dir():
        source = f"corpus.directory (which overrides {variable})" if directory else variable
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"{source} is {folder}, which {problem}. Set it to the corpus's folder.")
    return folder
