"""Storing once the frozen tables that a study's runs have in common."""

import contextlib
import filecmp
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from at_allennlp.files import replacing
from at_allennlp.modules.run_files import VECTORS

_SMALLEST_SHARED = 100_000  # bytes


def share_tables(runs: Iterable[Path]) -> None:
    """Makes equal files hard links, so that each run can still be moved or deleted by itself."""
    # By place too: two links to one file within a run would be a link in its archive.
    originals: dict[tuple[Path, int], list[Path]] = defaultdict(list)
    for run in runs:
        for path in filter(Path.is_file, (run / VECTORS).rglob("*")):
            if (size := path.stat().st_size) >= _SMALLEST_SHARED:
                _link_or_add(path, originals[path.relative_to(run), size])


def _link_or_add(path: Path, originals: list[Path]) -> None:
    if any(map(path.samefile, originals)):
        return
    original = next((each for each in originals if filecmp.cmp(each, path, shallow=False)), None)
    if original is None:
        originals.append(path)
        return
    # A file system without hard links keeps its copies.
    with contextlib.suppress(OSError), replacing(path) as link:
        link.hardlink_to(original)
