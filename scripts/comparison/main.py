"""Train, score and time our taggers and their peers, on small corpora and one at a time.

It needs python-crfsuite and ufal.udpipe, and an idle machine. Run it again to resume.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from corpora import prepare
from task import ENTITIES, PARTS_OF_SPEECH, TREES, Task

ALL_TASKS = (PARTS_OF_SPEECH, TREES, ENTITIES)
_ROUNDS = 3


class System(NamedTuple):
    """The module that runs it, and the tasks that it can do."""

    module: str
    tasks: tuple[str, ...]


SYSTEMS = {
    "fast": System("with_export", ALL_TASKS),
    "contextual": System("with_export", ALL_TASKS),
    "spacy": System("with_spacy", ALL_TASKS),
    "crfsuite": System("with_crfsuite", (PARTS_OF_SPEECH, ENTITIES)),
    "udpipe": System("with_udpipe", (PARTS_OF_SPEECH, TREES)),
    "crf_tagger": System("with_crf_tagger", (PARTS_OF_SPEECH, ENTITIES)),
    "transformers": System("with_transformers", (PARTS_OF_SPEECH, ENTITIES)),
}


def run_step(step: str, system: str, task: Task) -> float:
    """The seconds of the whole process."""
    folder = task.folder / system
    script = Path(__file__).with_name("step.py")
    command = [sys.executable, script, step, SYSTEMS[system].module, folder, task.language]
    started = time.perf_counter()
    with (folder / f"{step}.log").open("w") as log:
        if subprocess.run(command, stdout=log, stderr=log).returncode:
            sys.exit(f"{system} failed on {task.name}. See {log.name}.")
    return time.perf_counter() - started


def train_once(system: str, task: Task) -> dict[str, float]:
    folder = task.folder / system
    record = folder / "trained.json"
    if not record.exists():
        print(f"Training {system} on {task.name}.", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        seconds = run_step("train", system, task)
        run_step("test", system, task)
        files = [path for path in [folder / "model", *folder.glob("model/**/*")] if path.is_file()]
        figures = {
            "score": task.score("test", json.loads((folder / "test.json").read_bytes())["labels"]),
            "training_seconds": seconds,
            "megabytes": sum(path.stat().st_size for path in files) / 1e6,
        }
        record.write_text(json.dumps(figures))
    return json.loads(record.read_bytes())


def time_in_turns(systems: list[str], task: Task) -> dict[str, dict[str, float]]:
    """Medians over new processes. Taking turns lets the machine's drift fall on all."""
    words = sum(map(len, task.rows("timed.words")))
    starts: dict[str, list[float]] = {system: [] for system in systems}
    speeds: dict[str, list[float]] = {system: [] for system in systems}
    for system in systems * _ROUNDS:
        starts[system].append(run_step("first", system, task))
        run_step("timed", system, task)
        timed = json.loads((task.folder / system / "timed.json").read_bytes())
        speeds[system].append(words / timed["seconds"])
    return {
        system: {
            "startup_seconds": statistics.median(starts[system]),
            "words_per_second": statistics.median(speeds[system]),
        }
        for system in systems
    }


def compare(task: Task, corpus: Path, sentences: int, wanted: list[str]) -> dict[str, Any]:
    record = task.folder / "figures.json"
    systems = [name for name in wanted if task.name in SYSTEMS[name].tasks]
    prepare(task, corpus, sentences)
    trained = {system: train_once(system, task) for system in systems}
    if not record.exists() or list(json.loads(record.read_bytes())) != systems:
        timed = time_in_turns(systems, task)
        record.write_text(json.dumps({name: trained[name] | timed[name] for name in systems}))
    splits = ("train", "test", "timed")
    return {
        "corpus": corpus.resolve().name,
        "words": {split: sum(map(len, task.rows(f"{split}.words"))) for split in splits},
        "systems": json.loads(record.read_bytes()),
    }


def forget_states_of_earlier_runs(folder: Path) -> None:
    """Our training must pay for reading each corpus. Like the peers, it keeps its downloads."""
    usual = Path(os.environ.get("ALLENNLP_CACHE_ROOT", Path.home() / ".allennlp")).resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in ("input_tables", "encoders"):
        (usual / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to((usual / name).resolve())
    os.environ["ALLENNLP_CACHE_ROOT"] = str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    add, corpus = parser.add_argument, {"nargs": 2, "metavar": ("FOLDER", "LANGUAGE")}
    add("folder", type=Path, help="for the models, and for comparison.json")
    add("--treebank", required=True, help="of Universal Dependencies", **corpus)
    add("--entities", required=True, help="of Universal NER", **corpus)
    add("--sentences", type=int, default=500, help="to train on; by default 500")
    add("--tasks", nargs="+", choices=ALL_TASKS, default=ALL_TASKS)
    add("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    args = parser.parse_args()
    results = {}
    for name in args.tasks:
        corpus_folder, language = args.entities if name == ENTITIES else args.treebank
        task = Task(args.folder.resolve() / name, language)
        forget_states_of_earlier_runs(args.folder.resolve() / f"cache_of_{name}")
        results[name] = compare(task, Path(corpus_folder), args.sentences, args.systems)
        (args.folder / "comparison.json").write_text(json.dumps(results, indent=1) + "\n")
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
