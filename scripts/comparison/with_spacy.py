"""The pipeline that `spacy init config` writes for a CPU and no vectors, on the given words."""

from pathlib import Path

import spacy
from spacy.tokens import Doc, DocBin
from task import ENTITIES, PARTS_OF_SPEECH, TREES, Rows, Tag, Task

_PIPELINES = {
    PARTS_OF_SPEECH: ["tagger"],
    TREES: ["morphologizer", "trainable_lemmatizer", "parser"],
    ENTITIES: ["ner"],
}


def _docs(task: Task, split: str) -> list[Doc]:
    from spacy.training.converters import conllu_to_docs

    if task.name == TREES:
        text = task.path(split).read_text(encoding="utf-8")
        return list(conllu_to_docs(text, n_sents=1, no_print=True))
    vocab, key = spacy.Vocab(), "ents" if task.name == ENTITIES else "tags"
    return [Doc(vocab, words, **{key: labels}) for words, labels in task.examples(split)]


def train(task: Task, folder: Path) -> None:
    from spacy.cli.init_config import init_config
    from spacy.cli.train import train as train_pipeline

    init_config(lang=task.language, pipeline=_PIPELINES[task.name]).to_disk(folder / "config.cfg")
    overrides: dict[str, object] = {}
    for split in ("train", "dev"):
        DocBin(docs=_docs(task, split)).to_disk(folder / f"{split}.spacy")
        overrides[f"paths.{split}"] = str(folder / f"{split}.spacy")
        overrides[f"corpora.{split}.gold_preproc"] = True
    if task.name == TREES:  # At the usual 30, a small corpus would lose many of its relations.
        overrides["components.parser.min_action_freq"] = 5
    train_pipeline(folder / "config.cfg", folder, overrides=overrides)
    (folder / "model-best").rename(folder / "model")


def _labels(task: Task, doc: Doc) -> list[str]:
    if task.name == TREES:
        return ["0:root" if word.head == word else f"{word.head.i + 1}:{word.dep_}" for word in doc]
    if task.name == ENTITIES:
        return [f"{word.ent_iob_}-{word.ent_type_}" if word.ent_type else "O" for word in doc]
    return [word.tag_ for word in doc]


def load(task: Task, folder: Path) -> Tag:
    nlp = spacy.load(folder / "model")

    def as_one_sentence(words: list[str]) -> Doc:
        return Doc(nlp.vocab, words, sent_starts=[place == 0 for place in range(len(words))])

    def tag(sentences: Rows) -> Rows:
        return [_labels(task, doc) for doc in nlp.pipe(map(as_one_sentence, sentences))]

    return tag
