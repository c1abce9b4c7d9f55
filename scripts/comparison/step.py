"""One step of one system, in a process of its own. Arguments: step, module, folder, language."""

import importlib
import json
import sys
import time
from pathlib import Path

from task import Task


def main(step: str, module: str, folder: Path, language: str) -> None:
    system, task = importlib.import_module(module), Task(folder.parent, language)
    if step == "train":
        system.train(task, folder)
        return
    tag = system.load(task, folder)
    tag(task.rows("first.words"))
    if step == "first":
        return
    sentences = task.rows(f"{step}.words")
    started = time.perf_counter()
    labels = tag(sentences)
    seconds = time.perf_counter() - started
    (folder / f"{step}.json").write_text(json.dumps({"labels": labels, "seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4])
