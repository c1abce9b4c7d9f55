"""Train UDPipe's tokenizer and tagger on a treebank, or run them on a text. Needs ufal.udpipe."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ufal import udpipe


def sentences(treebank: Path, split: str) -> Any:
    reader, found = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(next(treebank.glob(f"*-ud-{split}.conllu")).read_text(encoding="utf-8"))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        found.push_back(sentence)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path, help="a treebank's folder to train on, or a text")
    parser.add_argument("--tokenizer", default="", help="UDPipe's options for training it")
    parser.add_argument("--tagger", default="", help="likewise, or none")
    args = parser.parse_args()
    if args.input.is_dir():
        data = sentences(args.input, "train"), sentences(args.input, "dev")
        options = args.tokenizer, args.tagger, "none"
        args.model.write_bytes(udpipe.Trainer.train("morphodita_parsito", *data, *options))
    else:
        model = udpipe.Model.load(str(args.model))
        pipeline = udpipe.Pipeline(model, "tokenize", args.tagger, "none", "conllu")
        sys.stdout.write(pipeline.process(args.input.read_text(encoding="utf-8")))


if __name__ == "__main__":
    main()
