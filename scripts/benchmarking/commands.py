"""Each system as a user's shell meets it: a new process, from a file to a file."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from measuring import data_paths

import at_allennlp

PROGRAM = str(Path(sys.executable).with_name("at-allennlp"))
_RECIPE = Path(__file__).resolve().parents[2] / "training_configs" / "ud_fr_at.jsonnet"
_ENOUGH_SECONDS, _MOST_TRIES = 5, 7


def train_export(scratch: Path) -> None:
    """A whole run of the recipe, since how thin an export is depends on the model's weights."""
    paths = json.dumps(data_paths(scratch))
    command = [PROGRAM, "train", _RECIPE, "-s", scratch / "export", "-o", paths]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"Training the export's model failed:\n{finished.stderr[-3000:]}")


def _command(system: str, scratch: Path, text: Path) -> list[Any]:
    if system in ("default", "export"):
        model = scratch / system / ("tagger.zip" if system == "export" else "model.tar.gz")
        return [PROGRAM, "tag", model, text, "-o", scratch / "tagged.conllu"]
    return [sys.executable, Path(__file__).with_name("peer_commands.py"), system, scratch, text]


def run_measured(command: list[Any]) -> tuple[float, float]:
    """Its seconds, and its peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    scale = 2**20 if sys.platform == "darwin" else 2**10
    return time.perf_counter() - started, usage.ru_maxrss / scale


def command_figures(system: str, scratch: Path) -> dict[str, float]:
    # pip does this for the peers. A checkout has no bytecode under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(Path(at_allennlp.__file__).parent, quiet=1)
    unseen, first = scratch / "unseen.conllu", scratch / "first.conllu"
    first.write_bytes(unseen.read_bytes().partition(b"\n\n")[0] + b"\n\n")
    seconds: list[float] = []
    while sum(seconds) < _ENOUGH_SECONDS and len(seconds) < _MOST_TRIES:
        seconds.append(run_measured(_command(system, scratch, first))[0])
    return {
        "first_tag_seconds": statistics.median(seconds),
        "peak_tagging_megabytes": run_measured(_command(system, scratch, unseen))[1],
    }
