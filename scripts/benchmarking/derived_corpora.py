"""Write the corpora that the studies of plain text and of web text in docs/results/ read."""

import argparse
import random
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

from at_allennlp.formats.ptb import read_ptb
from at_allennlp.formats.reading import read_sentences
from at_allennlp.sentence import Sentence

# Each corpus's files, the column of its tags, and how many words keep their labels.
SMALL = {
    "eu": ("ud-1.2/eu/eu-ud-{}.conllu", "upos", 8_000),
    "da": ("ud-1.2/da/da-ud-{}.conllu", "upos", 8_000),
    "en": ("ud-1.3/en/en-ud-{}.conllu", "upos", 8_000),
    "uner_da": ("uner-da/da_ddt-ud-{}.iob2", 3, 15_000),
    "uner_sr": ("uner-sr/sr_set-ud-{}.iob2", 3, 15_000),
}
WEB_TEXT = "ud-2/UD_English-EWT/en_ewt-ud-test.conllu"


def write(path: Path, sentences: Iterable[Sentence], tagged: bool = True) -> None:
    with path.open("w", encoding="utf-8") as file:
        for sentence in sentences:
            for word, tag in zip(sentence.words, sentence.tags, strict=True):
                print(word, *[tag or "_"] * tagged, sep="\t", file=file)
            print(file=file)


def draw(sentences: Sequence[Sentence], words: int) -> tuple[list[Sentence], list[Sentence]]:
    """Random sentences with at most that many words in all, and the others."""
    shuffled = random.Random(13).sample(sentences, len(sentences))
    totals = accumulate(len(sentence.words) for sentence in shuffled)
    count = sum(total <= words for total in totals)
    return shuffled[:count], shuffled[count:]


def write_small(data: Path, output: Path) -> None:
    for name, (pattern, column, words) in SMALL.items():
        train, dev, test = (
            list(read_sentences(data / pattern.format(split), tag_column=column))
            for split in ("train", "dev", "test")
        )
        labelled, rest = draw(train, words)
        write(output / f"{name}-train.tsv", labelled)
        write(output / f"{name}-plain.tsv", rest, tagged=False)
        write(output / f"{name}-dev.tsv", draw(dev, words // 2)[0])
        write(output / f"{name}-test.tsv", test)


def write_news_and_web(data: Path, output: Path) -> None:
    news = list(read_ptb(data / "ptb-sample" / "combined"))
    known = {tag for sentence in news for tag in sentence.tags}
    web = list(read_sentences(data / WEB_TEXT, tag_column="xpos"))
    for sentence in web:
        # The newspaper's annotators tagged every `to` as TO, and those of the web text did not.
        sentence.tags = [
            tag if tag in known and word.lower() != "to" else None
            for word, tag in zip(sentence.words, sentence.tags, strict=True)
        ]
    write(output / "news.tsv", news)
    write(output / "web.tsv", web)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    write_small(arguments.data, arguments.output)
    write_news_and_web(arguments.data, arguments.output)


if __name__ == "__main__":
    main()
