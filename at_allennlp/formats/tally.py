"""What a reader had to leave out or decide, as one counted warning for each kind."""

import logging
from collections import Counter

logger = logging.getLogger(__name__)


class Tally:
    """Counts each kind of event in a file, and keeps its first example."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, tuple[str, str]] = {}

    def add(self, where: str, kind: str, detail: str) -> None:
        """`kind` names what is counted, and `detail` says what became of this one."""
        self._counts[kind] += 1
        self._examples.setdefault(kind, (where, detail))

    def report(self) -> None:
        for kind, (where, detail) in self._examples.items():
            logger.warning("%s: %s %s in the file: %d.", where, detail, kind, self._counts[kind])
