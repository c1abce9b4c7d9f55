"""Results that are slow to work out, kept in the user's cache for all runs to share."""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

from allennlp.common import file_utils
from filelock import FileLock
from more_itertools import constrained_batches

from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, writing_under

_PATIENCE = 600  # seconds, while another run writes
_WORDS_AT_ONCE = 4_000  # It bounds memory, and what an interruption loses.


def key_of(content: Any) -> bytes:
    """For anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content).encode()).digest()[:16]


def in_parts(texts: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    """As many at a time as are worked out together, and then kept."""
    return map(list, constrained_batches(texts, _WORDS_AT_ONCE, strict=False))


class KeptResults:
    """One SQLite file of values by key. Threads and processes may share it."""

    def __init__(self, folder: str, identity: Any) -> None:
        self.path = Path(file_utils.CACHE_ROOT, folder, f"{key_of(identity).hex()}.sqlite")
        self._connections: dict[tuple[int, int], sqlite3.Connection] = {}

    def __contains__(self, key: bytes) -> bool:
        return self._select("1", key) is not None

    def get(self, key: bytes) -> Optional[bytes]:
        return self._select("value", key)

    def update(self, values: Mapping[bytes, bytes]) -> None:
        with self._database() as database:
            database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", values.items())

    @contextmanager
    def claimed(self, job: bytes) -> Iterator[None]:
        """Another run with the same job waits for this one, and then finds the work done."""
        with writing_under(self.path.parent, CACHE_REMEDY):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_name(f".{job.hex()}.lock")):
                yield

    def _select(self, what: str, key: bytes) -> Any:
        if not self._connections and not self.path.exists():
            return None
        with self._database() as database:
            row = database.execute(f"SELECT {what} FROM results WHERE key = ?", [key]).fetchone()
        return row and row[0]

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """In a transaction."""
        owner = os.getpid(), threading.get_ident()  # No connection may pass to another.
        try:
            if owner not in self._connections:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                new = sqlite3.connect(self.path, timeout=_PATIENCE)
                new.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)")
                self._connections[owner] = new
            with self._connections[owner] as database:
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use {self.path}: {error}. If it is damaged, delete it, and its content "
                f"will be worked out again. Otherwise: {CACHE_REMEDY}"
            ) from error
