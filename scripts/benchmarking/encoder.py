"""Time a contextual run's export beside its archive and the whole encoder in transformers."""

import argparse
import itertools
import json
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from commands import PROGRAM, run_measured
from measuring import seconds_of
from more_itertools import chunked

from at_allennlp import Tagger
from at_allennlp.formats.reading import read_sentences

_PEERS_BATCH = 32  # sentences

Tag = Callable[[list[list[str]]], object]


def whole_encoder(name: str) -> Tag:
    """In float32, on sorted batches. Its head is untrained, which changes no time."""
    import torch  # Late, as a child's peak memory would count this process's.
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained(name, num_labels=9).eval()

    @torch.inference_mode()
    def tag(sentences: list[list[str]]) -> None:
        ids = tokenizer(sentences, is_split_into_words=True, truncation=True)["input_ids"]
        for batch in chunked(sorted(ids, key=len), _PEERS_BATCH):
            model(**tokenizer.pad({"input_ids": batch}, return_tensors="pt")).logits.argmax(-1)

    return tag


def words_per_second(systems: dict[str, Tag], parts: list[list[list[str]]]) -> dict[str, list[int]]:
    """They take turns on each part, so that the machine's drift falls on all."""
    speeds: dict[str, list[int]] = {name: [] for name in systems}
    for tag in systems.values():
        tag([["loaded"]])
    for part, (name, tag) in itertools.product(parts, systems.items()):
        speeds[name].append(round(sum(map(len, part)) / seconds_of(partial(tag, part))))
    return speeds


def from_the_command(model: Path, text: Path, scratch: Path) -> dict[str, float]:
    (scratch / "one.tsv").write_text("Ada\nlives\nin\nOslo\n.\n")
    command = [PROGRAM, "tag", model, "-o", scratch / "tagged.tsv"]
    first = [run_measured([*command, scratch / "one.tsv"])[0] for _ in range(3)]
    seconds, megabytes = run_measured([*command, text])
    return {"first_tag": statistics.median(first), "file": seconds, "peak_megabytes": megabytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("text", type=Path, help="a file in columns that the run has not read")
    parser.add_argument("--sentences", type=int, default=200, help="in each of three turns")
    args = parser.parse_args()
    files = {"export": args.run / "tagger.zip", "archive": args.run / "model.tar.gz"}
    with tempfile.TemporaryDirectory() as scratch:
        for name, path in files.items():
            print(name, json.dumps(from_the_command(path, args.text, Path(scratch))), flush=True)

    encoder = json.loads((args.run / "config.json").read_bytes())["model"]["context"]["model_name"]
    systems: dict[str, Tag] = {name: Tagger.load(path).tag for name, path in files.items()}
    sentences = (list(each.words) for each in read_sentences(args.text) if each.words)
    parts = list(itertools.islice(chunked(sentences, args.sentences), 3))
    print(json.dumps(words_per_second(systems | {"peer": whole_encoder(encoder)}, parts)))


if __name__ == "__main__":
    main()
