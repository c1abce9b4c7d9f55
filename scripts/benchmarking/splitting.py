"""From a treebank's test text: the scores of splitters, or the speed of splitting and tagging."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from measuring import seconds_of

from at_allennlp.evaluation.text_scores import Splitting, align, split_anew, splitting_scores
from at_allennlp.formats.conllu.treebank_text import WrittenSentence, read_written, text_of
from at_allennlp.runtime.splitter import Splitter

COPIES, ROUNDS = 3, 5  # of the treebank's text, and of timing it


def split_of(treebank: Path, name: str) -> Path:
    return next(treebank.glob(f"*-ud-{name}.conllu"))


def test_texts(treebank: Path) -> dict[str, list[WrittenSentence]]:
    written = read_written(split_of(treebank, "test"))
    texts = {"as written": written}
    if any(sentence.starts_paragraph for sentence in written[1:]):
        texts["one paragraph"] = [each._replace(starts_paragraph=False) for each in written]
    return texts


def our_scores(treebank: Path, epochs: int, seed: int) -> dict[str, Any]:
    """Of the splitter that a run with that seed and as many epochs trains."""
    import torch

    import at_allennlp.plugin  # noqa: F401
    from at_allennlp.training.splitter import fit_splitter

    torch.manual_seed(seed)
    splitter = Splitter(fit_splitter(read_written(split_of(treebank, "train")), epochs))
    return {name: split_anew(text, splitter).scores for name, text in test_texts(treebank).items()}


def rules_scores(treebank: Path, language: str) -> dict[str, Any]:
    texts = test_texts(treebank)
    return {name: split_anew(text, None, language).scores for name, text in texts.items()}


def udpipe_scores(treebank: Path, udpipe: list[Any], scratch: Path) -> dict[str, Any]:
    scores = {}
    for name, written in test_texts(treebank).items():
        (scratch / "test.txt").write_text(text_of(written), encoding="utf-8")
        output = subprocess.check_output([*udpipe, scratch / "test.txt", "--tagger", "none"])
        (scratch / "split.conllu").write_bytes(output)
        gold, found = (
            Splitting([token[:2] for token in each.tokens] for each in sentences)
            for sentences in (written, read_written(scratch / "split.conllu"))
        )
        scores[name] = splitting_scores(gold, found, len(align(gold, found)))
    return scores


def measure_speed(treebank: Path, commands: dict[str, list[Any]], scratch: Path) -> dict[str, Any]:
    """Whole commands, from text to CoNLL-U. They take turns, so that drift reaches both."""
    unseen = [each for name in ("dev", "test") for each in read_written(split_of(treebank, name))]
    figures = {}
    for sentences in (unseen[:1], unseen, unseen * COPIES):
        (scratch / "text.txt").write_text(text_of(sentences), encoding="utf-8")
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                run = partial(subprocess.check_output, [*command, scratch / "text.txt"])
                seconds[name].append(seconds_of(run))
        words = sum(len(sentence.words) for sentence in sentences)
        figures[str(words)] = {name: statistics.median(times) for name, times in seconds.items()}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("treebank", type=Path)
    add("--epochs", type=int, help="train and score a splitter for each seed")
    add("--seeds", type=int, nargs="+", default=[1, 2, 3])
    add("--rules", metavar="LANGUAGE", help="score that language's rules")
    add("--udpipe", type=Path, help="score this model, from udpipe_text.py")
    add("--python", default=sys.executable, help="one that has ufal.udpipe")
    add("--time", type=Path, metavar="EXPORT", help="time it beside the UDPipe model instead")
    args = parser.parse_args()
    udpipe = [args.python, Path(__file__).with_name("udpipe_text.py"), args.udpipe]
    figures: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch:
        if args.time:
            ours = [Path(sys.executable).with_name("at-allennlp"), "tag", args.time]
            figures = measure_speed(args.treebank, {"ours": ours, "udpipe": udpipe}, Path(scratch))
        elif args.udpipe:
            figures["udpipe"] = [udpipe_scores(args.treebank, udpipe, Path(scratch))]
    if args.rules:
        figures["rules"] = [rules_scores(args.treebank, args.rules)]
    if args.epochs:
        figures["ours"] = [our_scores(args.treebank, args.epochs, seed) for seed in args.seeds]
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
