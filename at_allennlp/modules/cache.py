"""Results that are slow to work out, kept in the user's cache for all runs to share."""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from allennlp.common import file_utils
from filelock import FileLock

from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, writing_under

_PATIENCE = 600  # seconds, while another run writes
WORDS_AT_ONCE = (
    4_000  # Work is done in such parts. It bounds memory, and what an interruption loses.
)


def key_of(content: Any) -> bytes:
    """For anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content).encode()).digest()[:16]


class CachedResults:
    """One SQLite file of values for items of JSON. Threads and processes may share it."""

    def __init__(self, folder: str, identity: Any) -> None:
        self.path = Path(file_utils.CACHE_ROOT, folder, f"{key_of(identity).hex()}.sqlite")
        self._connections: dict[tuple[int, int], sqlite3.Connection] = {}

    def __contains__(self, item: Any) -> bool:
        return self._select("1", key_of(item)) is not None

    def values_of(
        self, items: Sequence[Any], compute: Callable[[list], Iterable[bytes]], save: bool = True
    ) -> list[bytes]:
        """`compute` gives the values of the distinct items that are new, and `save` adds those."""
        keys = list(map(key_of, items))
        values = {key: self._select("value", key) for key in keys}
        if new := {key: item for key, item in zip(keys, items) if values[key] is None}:
            rows = list(zip(new, compute(list(new.values())), strict=True))
            values.update(rows)
            if save:
                with self._database() as database:
                    database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
        return [values[key] for key in keys]

    @contextmanager
    def claimed(self, job: Any) -> Iterator[None]:
        """Another run with the same job waits for this one, and then finds the work done."""
        with writing_under(self.path.parent, CACHE_REMEDY):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_name(f".{key_of(job).hex()}.lock")):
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
