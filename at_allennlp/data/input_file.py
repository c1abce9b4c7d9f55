"""Checksums of the files that a run reads."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class InputFile:
    """A file as it was when it was read."""

    path: Path
    size: int
    modified: int
    sha256: str

    @classmethod
    def read(cls, path: Path) -> "InputFile":
        status, digest = path.stat(), hashlib.sha256()
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return cls(path, status.st_size, status.st_mtime_ns, digest.hexdigest())

    def has_changed(self) -> bool:
        if not self.path.is_file():
            return True
        status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) == (self.size, self.modified):
            return False
        return InputFile.read(self.path).sha256 != self.sha256


def files_under(path: Path) -> list[Path]:
    """All the files of a folder, in order, or else the one file."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
