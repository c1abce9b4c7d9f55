"""A linear CRF on the usual features of spelling. The dev set chooses its regularisation."""

from pathlib import Path

import pycrfsuite
from task import Rows, Tag, Task

_PENALTIES = [(0.1, 0.1), (1.0, 0.001), (0.01, 0.01), (0.0, 1.0)]  # L1 and L2
_NEIGHBOURS = (-2, -1, 1, 2)


def _features(words: list[str]) -> Rows:
    shared = [
        (f"word={word.lower()}", f"shape={word.istitle():d}{word.isupper():d}{word.isdigit():d}")
        for word in words
    ]
    rows = []
    for place, word in enumerate(map(str.lower, words)):
        own = ["bias", *shared[place]]
        own += [f"prefix={word[:length]}" for length in (1, 2, 3)]
        own += [f"suffix={word[-length:]}" for length in (1, 2, 3, 4)]
        for step in _NEIGHBOURS:
            seen = shared[place + step] if 0 <= place + step < len(words) else ("edge",)
            own += [f"{step}:{feature}" for feature in seen]
        rows.append(own)
    return rows


def _tagging(path: Path) -> Tag:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return lambda sentences: [tagger.tag(_features(words)) for words in sentences]


def train(task: Task, folder: Path) -> None:
    trainer, scores = pycrfsuite.Trainer(verbose=False), {}
    for words, labels in task.examples("train"):
        trainer.append(_features(words), labels)
    for c1, c2 in _PENALTIES:
        settings = {"max_iterations": 100, "feature.possible_transitions": True}
        trainer.set_params({"c1": c1, "c2": c2, **settings})
        trainer.train(str(path := folder / f"{c1}-{c2}"))
        scores[path] = task.score("dev", _tagging(path)(task.rows("dev.words")))
    max(scores, key=scores.__getitem__).rename(folder / "model")


def load(task: Task, folder: Path) -> Tag:
    return _tagging(folder / "model")
