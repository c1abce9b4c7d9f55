"""Cutting a corpus down to a small one. What is left of its training file serves for timing."""

import random
from collections.abc import Sequence
from pathlib import Path

from task import ENTITIES, TREES, Task

from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.tagged_text import read_tagged
from at_allennlp.sentence import Sentence

_DEV_SENTENCES = 200
_TIMED_SENTENCES = 800
_TREEBANK_COLUMNS = ["arcs", "upos", "feats", "lemma"]


def prepare(task: Task, corpus: Path, sentences: int) -> None:
    """`corpus` is a folder of UD's files, or for entities of Universal NER's."""
    train, dev, test = (_read(task, corpus, split) for split in ("train", "dev", "test"))
    for split in (train, dev):
        random.Random(13).shuffle(split)
    splits = {"train": train[:sentences], "dev": dev[:_DEV_SENTENCES], "test": test}
    task.folder.mkdir(parents=True, exist_ok=True)
    for name, split in splits.items():
        lines = map(_conllu if task.name == TREES else _columns, split)
        task.path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        task.keep(f"{name}.words", [list(each.words) for each in split])
        task.keep(f"{name}.labels", [_filled(each.tags) for each in split])
    task.keep("timed.words", [list(each.words) for each in train[sentences:][:_TIMED_SENTENCES]])
    task.keep("first.words", [list(test[0].words)])


def _read(task: Task, corpus: Path, split: str) -> list[Sentence]:
    if task.name == ENTITIES:
        extension, options = "iob2", ReadOptions(tag_column=3)
    elif task.name == TREES:
        extension, options = "conllu", ReadOptions(columns=_TREEBANK_COLUMNS)
    else:
        extension, options = "conllu", ReadOptions(tag_column="upos")
    (path,) = corpus.glob(f"*-ud-{split}.{extension}")
    return list(read_tagged([path], options).sentences)


def _filled(tags: Sequence[str | None]) -> list[str]:
    return [tag or "_" for tag in tags]


def _columns(sentence: Sentence) -> str:
    return "".join(f"{word}\t{tag}\n" for word, tag in zip(sentence.words, _filled(sentence.tags)))


def _conllu(sentence: Sentence) -> str:
    rows = zip(sentence.words, *(_filled(sentence.columns[name]) for name in _TREEBANK_COLUMNS))
    lines = []
    for number, (word, arc, upos, feats, lemma) in enumerate(rows, 1):
        head, _, relation = arc.partition(":")
        lines.append(f"{number}\t{word}\t{lemma}\t{upos}\t_\t{feats}\t{head}\t{relation}\t_\t_\n")
    return "".join(lines)
