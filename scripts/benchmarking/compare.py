"""Measure at_allennlp beside allennlp-models' crf_tagger, and the peers that are installed."""

import argparse
import importlib.util
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy
from commands import command_figures, train_export
from turns import ratios_in_turns

from at_allennlp.errors import InputError
from at_allennlp.formats.reading import read_sentences

# Passes over each word in an epoch, for the systems whose arithmetic is the paper's.
PASSES = {"stock": 1, "baseline": 1, "adversarial": 2, "flair": 1}
SYSTEMS = ["stock", "baseline", "adversarial", "default", "export", "flair", "udpipe", "spacy"]
# A peer needs one of these.
PACKAGES = {"flair": ["flair"], "udpipe": ["ufal"], "spacy": ["fr_core_news_sm", "fr_core_news_md"]}
COMMANDS = ("default", "export", "udpipe", "spacy")  # Also timed as a process of their own.


def multiply_limit() -> float:
    """The best float32 FLOP/s of NumPy's BLAS on all cores."""
    matrix, seconds = numpy.ones((1536, 1536), numpy.float32), []
    for _ in range(12):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(seconds)


def flops_per_word(characters_per_word: float, tags: int) -> float:
    """The matrix products of a forward and backward pass at the paper's sizes."""
    word_lstm = 2 * 4 * 150 * (64 + 100 + 150)
    character_lstm = 2 * 4 * 50 * (30 + 50) * characters_per_word
    return 3 * 2 * (word_lstm + character_lstm + 300 * tags)


def prepare(folder: Path, scratch: Path) -> dict[str, Any]:
    """Write train.conllu, and unseen.conllu from dev and test, and describe them."""
    for name, splits in (("train", ["train"]), ("unseen", ["dev", "test"])):
        paths = [path for s in splits for path in sorted(folder.glob(f"*-ud-{s}*.conllu"))]
        if not paths:
            raise InputError(
                f"{folder} has no *-ud-{splits[0]}.conllu. Give one treebank's folder."
            )
        texts = (path.read_text(encoding="utf-8-sig").strip("\n") + "\n\n" for path in paths)
        (scratch / f"{name}.conllu").write_text("".join(texts), encoding="utf-8")
    train = list(read_sentences(scratch / "train.conllu"))
    words = [word for sentence in train for word in sentence.words]
    tags = {tag for sentence in train for tag in sentence.tags}
    return {
        "name": folder.resolve().name,
        "training_words": len(words),
        "tagging_words": sum(len(s.words) for s in read_sentences(scratch / "unseen.conllu")),
        "flops_per_word": flops_per_word(len("".join(words)) / len(words), len(tags)),
    }


def measure(system: str, scratch: Path, epochs: int) -> dict[str, Any]:
    """In a process of its own, so that memory and start-up are its own."""
    if system == "export":
        train_export(scratch)
    is_trained_here = system not in (*PACKAGES, "export")
    script = Path(__file__).with_name("allennlp_systems.py" if is_trained_here else "peers.py")
    command = [sys.executable, str(script), system, str(scratch), str(epochs), str(time.time())]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"Measuring {system} failed:\n{finished.stderr[-3000:]}")
    figures = json.loads((scratch / f"{system}.json").read_text())
    return figures | (command_figures(system, scratch) if system in COMMANDS else {})


def compare(folder: Path, systems: list[str], least_words: int, limit: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        corpus = prepare(folder, Path(scratch))
        corpus["epochs"] = -(-least_words // corpus["training_words"])
        results = {name: measure(name, Path(scratch), corpus["epochs"]) for name in systems}
        if {"stock", "export"} <= results.keys():
            threads = results["stock"]["tagging_threads"]
            results["export"]["tagging_ratios_in_turns"] = ratios_in_turns(Path(scratch), threads)
    for name, result in results.items():
        for task, seconds in (("training", "epoch_seconds"), ("tagging", "tagging_seconds")):
            if seconds not in result:
                continue
            result[f"{task}_words_per_second"] = corpus[f"{task}_words"] / result[seconds]
            if "stock" in results:
                result[f"{task}_ratio"] = results["stock"][seconds] / result[seconds]
        if name in PASSES:
            flops = result["training_words_per_second"] * PASSES[name] * corpus["flops_per_word"]
            result["share_of_multiply_limit"] = flops / limit
    return {**corpus, "systems": results}


def show(corpus: dict[str, Any]) -> None:
    columns = {
        "train w/s": ("training_words_per_second", ",.0f"),
        "x stock": ("training_ratio", ".1f"),
        "threads": ("training_threads", "d"),
        "2nd core x": ("second_core_gain", ".2f"),
        "of limit": ("share_of_multiply_limit", ".0%"),
        "peak MB": ("peak_training_megabytes", ",.0f"),
        "start-up s": ("startup_seconds", ".1f"),
        "tag w/s": ("tagging_words_per_second", ",.0f"),
        "tag x stock": ("tagging_ratio", ".1f"),
        "load s": ("loading_seconds", ".1f"),
        "first tag s": ("first_tag_seconds", ".2f"),
        "tag MB": ("peak_tagging_megabytes", ",.0f"),
    }
    print(f"\n{corpus['name']:<16}" + "".join(f"{title:>12}" for title in columns))
    for name, result in corpus["systems"].items():
        cells = (format(result[k], spec) if k in result else "-" for k, spec in columns.values())
        print(f"{name:<16}" + "".join(f"{cell:>12}" for cell in cells), flush=True)
    if ratios := corpus["systems"].get("export", {}).get("tagging_ratios_in_turns"):
        print("The export against stock, in turns:", *(f"{each:.1f}" for each in sorted(ratios)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="UD treebanks; by default UD_DIR")
    parser.add_argument("--json", type=Path, help="write every figure to this file")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, help="by default all installed")
    parser.add_argument(
        "--least-words", type=int, default=60_000, help="time whole epochs of at least this many"
    )
    arguments = parser.parse_args()
    if not arguments.folders and not os.environ.get("UD_DIR"):
        parser.error("name a UD treebank's folder, or set UD_DIR")
    find = importlib.util.find_spec
    installed = [name for name in SYSTEMS if any(map(find, PACKAGES.get(name, ["allennlp"])))]
    systems = sorted(arguments.systems or installed, key=SYSTEMS.index)
    limit = multiply_limit()
    report: dict[str, Any] = {
        "machine": {
            "cores": joblib.cpu_count(),
            "platform": platform.machine(),
            "gflops": limit / 1e9,
        },
        "versions": {name: version(name) for name in ("torch", "numpy", "allennlp")},
        "corpora": [],
    }
    print(f"Matrix-multiply limit: {limit / 1e9:.0f} GFLOP/s", flush=True)
    for folder in arguments.folders or [Path(os.environ["UD_DIR"])]:
        try:
            corpus = compare(folder, systems, arguments.least_words, limit)
        except InputError as error:
            sys.exit(str(error))
        show(corpus)
        report["corpora"].append(corpus)
        if arguments.json:
            arguments.json.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
