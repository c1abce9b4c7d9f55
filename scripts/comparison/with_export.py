"""Our shipped configs, as they are. The folder's name says which kind."""

from pathlib import Path

from task import TREES, Rows, Tag, Task

import at_allennlp

MODEL = "tagger.zip"


def train(task: Task, folder: Path) -> None:
    config = "ud_parse_at" if task.name == TREES else "columns_at"
    at_allennlp.train(
        task.path("train"),
        dev=task.path("dev"),
        config=f"context/{config}" if folder.name == "contextual" else config,
        folder=folder / "run",
        overrides={"splitter": False},
    )
    (folder / "run" / MODEL).rename(folder / "model")


def load(task: Task, folder: Path) -> Tag:
    tagger = at_allennlp.Tagger.load(folder / "model")

    def tag(sentences: Rows) -> Rows:
        results = tagger.tag(sentences, confidences=False)
        return [each.columns["arcs"].tags if task.name == TREES else each.tags for each in results]

    return tag
