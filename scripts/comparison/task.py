"""What every system is given. Each has a module with `train(task, folder)` and `load`.

A system imports at its top only what tagging needs, so that its start-up is its own.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

PARTS_OF_SPEECH, TREES, ENTITIES = "parts_of_speech", "trees", "entities"

Rows = list[list[str]]  # for each sentence, its words or its labels
Tag = Callable[[Rows], Rows]  # A tree's labels are a head and a relation, as in 2:nsubj.


class Task(NamedTuple):
    """Its files are in a folder that has its name."""

    folder: Path
    language: str

    @property
    def name(self) -> str:
        return self.folder.name

    def path(self, split: str) -> Path:
        """CoNLL-U for trees, and otherwise a word and its tag on each line."""
        return self.folder / f"{split}.{'conllu' if self.name == TREES else 'tsv'}"

    def rows(self, name: str) -> Any:
        """Such as `test.words` or `train.labels`."""
        return json.loads((self.folder / f"{name}.json").read_bytes())

    def keep(self, name: str, rows: Rows) -> None:
        (self.folder / f"{name}.json").write_text(json.dumps(rows))

    def examples(self, split: str) -> list[tuple[list[str], list[str]]]:
        return list(zip(self.rows(f"{split}.words"), self.rows(f"{split}.labels"), strict=True))

    def score(self, split: str, found: Rows) -> float:
        """Accuracy, span F1, or LAS, which leaves out the subtypes of relations."""
        from at_allennlp.evaluation.scoring import count_totals, scores_of_totals

        gold, has_spans = self.rows(f"{split}.labels"), self.name == ENTITIES
        if self.name == TREES:
            gold, found = _without_subtypes(gold), _without_subtypes(found)
        scores = scores_of_totals(count_totals(gold, found, has_spans), has_spans)
        return 100 * scores["f1" if has_spans else "accuracy"]


def _without_subtypes(trees: Rows) -> Rows:
    return [[":".join(arc.split(":")[:2]) for arc in tree] for tree in trees]
