"""Train the four kinds of model on one small corpus, each from a cold start, and time them."""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from measuring import seconds_of

from at_allennlp import Tagger
from at_allennlp.formats.reading import read_sentences
from at_allennlp.installation import CONFIGS, shipped_root


def train(config: str, run: Path, overrides: dict[str, Any]) -> float:
    """The seconds from the command to the archive."""
    command = [Path(sys.executable).with_name("at-allennlp"), "train", "-f", "-s", run]
    command += [shipped_root() / CONFIGS / f"{config}.jsonnet", "-o", json.dumps(overrides)]
    return seconds_of(partial(subprocess.run, command, check=True, stdout=sys.stderr))


def words_per_second(run: Path, sentences: list[list[str]]) -> float:
    """Once the model has loaded, on sentences that it has no stored states for."""
    tagger = Tagger.load(run)
    tagger.tag([["loaded"]])
    start = time.perf_counter()
    tagger.tag(sentences, confidences=False)
    return sum(map(len, sentences)) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="as derived_corpora.py writes it, such as derived/eu")
    parser.add_argument("folder", type=Path, help="a new one, for the runs and the stored states")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    data = {
        "train_data_path": f"{args.corpus}-train.tsv",
        "validation_data_path": f"{args.corpus}-dev.tsv",
        **dict.fromkeys(["random_seed", "numpy_seed", "pytorch_seed"], args.seed),
    }
    plain = {**data, "unlabeled_data_path": f"{args.corpus}-plain.tsv"}
    kinds = {
        "contextual": ("context/columns_at", data),
        "distilled": ("columns_at", {**plain, "teacher": str(args.folder / "contextual")}),
        "plain text": ("columns_at", plain),
        "default": ("columns_at", data),
    }
    test = list(read_sentences(f"{args.corpus}-test.tsv"))
    # Only the input table of the subword vectors is taken from the usual cache.
    usual = Path(os.environ.get("ALLENNLP_CACHE_ROOT", Path.home() / ".allennlp"))
    (args.folder / "cache").mkdir(parents=True)
    (usual / "input_tables").mkdir(parents=True, exist_ok=True)
    (args.folder / "cache" / "input_tables").symlink_to(usual.resolve() / "input_tables")
    os.environ["ALLENNLP_CACHE_ROOT"] = str(args.folder / "cache")
    for name, (config, overrides) in kinds.items():
        seconds = train(config, args.folder / name, overrides)
        speed = words_per_second(args.folder / name, [sentence.words for sentence in test])
        print(json.dumps({"kind": name, "seconds": seconds, "words_per_second": speed}), flush=True)


if __name__ == "__main__":
    main()
