"""Grow a corpus in rounds, from the sentences that `review` picks or from random ones.

A public corpus's own labels stand for the corrections. Finished runs are kept, so it resumes.
"""

import argparse
import json
import random
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from derived_corpora import SMALL, write

from at_allennlp import Tagger
from at_allennlp.formats.reading import read_sentences
from at_allennlp.installation import CONFIGS, shipped_root
from at_allennlp.runtime.review import most_doubtful
from at_allennlp.sentence import Sentence

ROUNDS = 4
DEV_WORDS = 2_000
PICKS = 500  # more than a round has room for


def first_words(sentences: Iterable[Sentence], words: int) -> list[Sentence]:
    taken = []
    for sentence in sentences:
        if words <= 0:
            break
        taken.append(sentence)
        words -= len(sentence.words)
    return taken


def train(run: Path, corpus: list[Sentence], seed: int, earlier: Path | None) -> float:
    """The test score. The dev and test files lie beside the run."""
    if not (run / "tagger.zip").exists():
        write(run.with_suffix(".tsv"), corpus)
        overrides = {
            "train_data_path": str(run.with_suffix(".tsv")),
            "validation_data_path": str(run.with_name("dev.tsv")),
            "test_data_path": str(run.with_name("test.tsv")),
            "start_from": earlier and str(earlier),
            **dict.fromkeys(["random_seed", "numpy_seed", "pytorch_seed"], seed),
        }
        config = shipped_root() / CONFIGS / "columns_at.jsonnet"
        command = [Path(sys.executable).with_name("at-allennlp"), "train", config, "-s", run]
        subprocess.run([*command, "-f", "-o", json.dumps(overrides)], check=True, stdout=sys.stderr)
    metrics = json.loads((run / "metrics.json").read_bytes())
    return 100 * metrics.get("test_f1", metrics["test_accuracy"])


def loop(folder: Path, text: list[Sentence], step: int, picking: str, seed: int) -> list[Any]:
    """After each round: the words read and the tags changed in all rounds, and the score."""
    shuffled = random.Random(seed).sample(text, len(text))
    corpus, run = first_words(shuffled, step), folder / f"start-{seed}"
    rounds = [{"read": 0, "changed": 0, "score": train(run, corpus, seed, None)}]
    for number in range(1, ROUNDS + 1):
        used = set(map(id, corpus))
        rest = [sentence for sentence in shuffled if id(sentence) not in used]
        tagged = list(zip(rest, Tagger.load(run).tag([sentence.words for sentence in rest])))
        ranked = most_doubtful(tagged, PICKS) if picking == "review" else tagged
        picked = first_words((sentence for sentence, _ in ranked), step)
        pairs = [pair for s, result in ranked[: len(picked)] for pair in zip(s.tags, result.tags)]
        corpus += picked
        earlier, run = run, folder / f"{picking}-{seed}-{number}"
        rounds.append(
            {
                "read": rounds[-1]["read"] + len(pairs),
                "changed": rounds[-1]["changed"] + sum(gold != tag for gold, tag in pairs),
                "score": train(run, corpus, seed, earlier),
            }
        )
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("corpus", choices=SMALL)
    parser.add_argument("folder", type=Path, help="for the runs")
    parser.add_argument("--step", type=int, default=1_000, help="words at first, and in each round")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args = parser.parse_args()
    pattern, column, _ = SMALL[args.corpus]
    text, dev, test = (
        list(read_sentences(args.data / pattern.format(split), tag_column=column))
        for split in ("train", "dev", "test")
    )
    args.folder.mkdir(parents=True, exist_ok=True)
    write(args.folder / "dev.tsv", first_words(random.Random(13).sample(dev, len(dev)), DEV_WORDS))
    write(args.folder / "test.tsv", test)
    curves = {
        picking: [loop(args.folder, text, args.step, picking, seed) for seed in args.seeds]
        for picking in ("review", "random")
    }
    print(json.dumps(curves))


if __name__ == "__main__":
    main()
