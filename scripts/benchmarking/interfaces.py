"""Time each way of tagging, as a process of its own, on one sentence and on many words."""

import argparse
import csv
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from commands import run_measured
from more_itertools import chunked, constrained_batches

from at_allennlp.formats.conllu.treebank_text import WrittenSentence, read_written, text_of
from at_allennlp.formats.reading import read_sentences
from at_allennlp.sentence import Sentence

_TEXT_SENTENCES, _FILE_SENTENCES = 20, 100
_TAG = 'at-allennlp tag "$MODEL"'
_PYTHON = """python -X utf8 -c 'import os, at_allennlp
tagger = at_allennlp.Tagger.load(os.environ["MODEL"])
%s'"""
_SPACY = """python -X utf8 -c 'import os, spacy
nlp = spacy.blank("xx")
nlp.add_pipe("at_allennlp", config={"model": os.environ["MODEL"]})
list(nlp.pipe(open("texts")))'"""
INTERFACES = {
    "tag, no confidences": _PYTHON % 'tagger.tag(map(str.split, open("lines")), confidences=False)',
    "tag": _PYTHON % 'tagger.tag(map(str.split, open("lines")))',
    "conllu": f"{_TAG} in.conllu",
    "columns": f"{_TAG} in.tsv",
    "csv": f"{_TAG} in.csv",
    "jsonl": f"{_TAG} in.jsonl",
    "lines": f"{_TAG} lines --format lines",
    "folder": f"{_TAG} folder -o tagged/",
    "--stream": f"cat lines | {_TAG} - --format lines --stream",
    "text": f"{_TAG} in.txt",
    "table of texts": f"{_TAG} texts.csv",
    "tag_text": _PYTHON % 'tagger.tag_text(open("in.txt").read())',
    "tag_texts": _PYTHON % 'list(tagger.tag_texts(open("texts")))',
    "spaCy": _SPACY,
    "allennlp predict": 'allennlp predict "$ARCHIVE" in.jsonl --include-package at_allennlp '
    "--batch-size 1000 --silent --output-file predicted 2> log",
}


def write_inputs(folder: Path, corpus: Sequence[tuple[Sentence, WrittenSentence]]) -> None:
    """The same sentences in each form. `lines` cannot hold a space within a word."""
    words = [[word.replace(" ", "_") for word in sentence.words] for sentence, _ in corpus]
    conllu = ["".join(sentence.source_lines) for sentence, _ in corpus]
    documents = chunked((written for _, written in corpus), _TEXT_SENTENCES)
    texts = [text_of(document).replace("\n", " ") for document in documents]
    files = {
        "in.conllu": conllu,
        "in.tsv": ["".join(f"{word}\tO\n" for word in each) + "\n" for each in words],
        "in.jsonl": [json.dumps({"tokens": each}) + "\n" for each in words],
        "lines": [" ".join(each) + "\n" for each in words],
        "in.txt": [text + "\n\n" for text in texts],
        "texts": [text + "\n" for text in texts],
    }
    files |= {f"folder/{n}.conllu": own for n, own in enumerate(chunked(conllu, _FILE_SENTENCES))}
    (folder / "folder").mkdir(parents=True)
    for name, pieces in files.items():
        (folder / name).write_text("".join(pieces), encoding="utf-8")
    rows = [(number, word) for number, each in enumerate(words, 1) for word in each]
    tables = {
        "in.csv": [("sentence_id", "word"), *rows],
        "texts.csv": [("id", "text"), *enumerate(texts)],
    }
    for name, table in tables.items():
        with open(folder / name, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)


def measure(command: str, folder: Path) -> tuple[float, float]:
    return run_measured(["sh", "-c", f'cd "$0" && {command} > out', folder])


def main() -> None:
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("model", type=Path, help="any model that `tag` takes")
    add("treebanks", nargs="+", help="CoNLL-U with its spacing; repeated if it has too few words")
    add("--archive", type=Path, help="the model's own, for `allennlp predict`")
    add("--words", type=int, default=300_000)
    add("--rounds", type=int, default=3, help="the interfaces take turns, and the median counts")
    add("--only", nargs="+", choices=INTERFACES, metavar="INTERFACE")
    args = parser.parse_args()
    names = args.only or [name for name in INTERFACES if args.archive or "predict" not in name]
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["MODEL"] = str(args.model.resolve())
    os.environ["ARCHIVE"] = str(args.archive and args.archive.resolve())
    pairs = [p for path in args.treebanks for p in zip(read_sentences(path), read_written(path))]
    corpus = next(constrained_batches(cycle(pairs), args.words, get_len=lambda p: len(p[0].words)))
    with tempfile.TemporaryDirectory() as scratch:
        one, many = Path(scratch, "one"), Path(scratch, "many")
        write_inputs(one, corpus[:1])
        write_inputs(many, corpus)
        found: dict[str, list[tuple[float, float, float]]] = {name: [] for name in names}
        for name in names * args.rounds:
            start, _ = measure(INTERFACES[name], one)
            found[name].append((start, *measure(INTERFACES[name], many)))
    medians = {name: list(map(statistics.median, zip(*rows))) for name, rows in found.items()}
    fastest = min(whole - start for start, whole, _ in medians.values())
    print(f"| Interface | One sentence, s | {args.words:,} words, s | µs a word | Ratio | MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (start, whole, peak) in medians.items():
        each, ratio = (whole - start) / args.words * 1e6, (whole - start) / fastest
        print(f"| {name} | {start:.2f} | {whole:.2f} | {each:.1f} | {ratio:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
