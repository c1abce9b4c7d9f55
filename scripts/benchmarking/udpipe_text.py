"""Train UDPipe's parts on a treebank, or run them on a text. Needs ufal.udpipe."""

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
    parser.add_argument(
        "input", type=Path, help="a treebank's folder to train on; a text or CoNLL-U"
    )
    parser.add_argument("--tokenizer", default="", help="UDPipe's options for training it")
    parser.add_argument("--tagger", default="", help="likewise, or none")
    parser.add_argument("--parser", default="none", help="likewise; by default there is none")
    args = parser.parse_args()
    if args.input.is_dir():
        data = sentences(args.input, "train"), sentences(args.input, "dev")
        options = args.tokenizer, args.tagger, args.parser
        args.model.write_bytes(udpipe.Trainer.train("morphodita_parsito", *data, *options))
    else:
        model = udpipe.Model.load(str(args.model))
        reading = "conllu" if args.input.suffix == ".conllu" else "tokenize"
        pipeline = udpipe.Pipeline(model, reading, args.tagger, args.parser, "conllu")
        sys.stdout.write(pipeline.process(args.input.read_text(encoding="utf-8")))


if __name__ == "__main__":
    main()
