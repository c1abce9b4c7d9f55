"""What labels each word had in training, as a hint to a head."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Optional

import numpy
import torch

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.tensors import on_device
from at_allennlp.decoding.label_counts import LEVELS, Hints, LabelCounts
from at_allennlp.decoding.labels import Tags
from at_allennlp.modules.run_files import stored_json
from at_allennlp.sentence import Sentence
from at_allennlp.words.spelling import normalize


class SeenLabels(torch.nn.Module):
    """Scores for the labels that a word was seen with, in any case, by how often it was seen.

    The word table forgets rare words, and with several columns it has more to remember. In
    training a word's own occurrence is left out, so the weights learn how far a count holds.
    """

    def __init__(
        self,
        column: str,
        labels: int,
        to_ids: Callable[[Tags], numpy.ndarray],
        examples: Sequence[Sentence],
        serialization_dir: Optional[str],
    ) -> None:
        super().__init__()
        self._column, self._to_ids = column, to_ids
        entries = stored_json(serialization_dir, f"{column}_labels", lambda: self._count(examples))
        self.counts = LabelCounts(entries, labels)
        # For each level: the weight of having been seen at all, and that of the label's share.
        self.weights = torch.nn.Parameter(torch.ones(LEVELS, 2))
        self.weights.decays = False  # type: ignore[attr-defined]

    def _count(self, examples: Sequence[Sentence]) -> list[tuple[str, int, int]]:
        counts: Counter[tuple[str, int]] = Counter()
        for sentence in examples:
            ids = self._to_ids(sentence.columns[self._column]).tolist()
            counts.update(zip((normalize(word).lower() for word in sentence.words), ids))
        # Sorted, as the corpus's order would spell out its sentences.
        return sorted((word, label, n) for (word, label), n in counts.items() if label >= 0)

    def forward(self, scores: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        """`scores`, (words, labels), with the hints added."""
        places, levels, hints = (on_device(part, scores.device) for part in self._hints(batch))
        bonus = (self.weights.index_select(0, levels) * hints).sum(1)
        return scores.flatten().index_add(0, places, bonus).view_as(scores)

    def _hints(self, batch: SentenceBatch) -> Hints:
        if not (self.training and self._column in batch.columns):
            return self.counts.hints(batch.words)
        gold = batch.targets(self._column, "ids", lambda _, tags: self._to_ids(tags))
        return self.counts.hints(batch.words, left_out=numpy.concatenate(gold))
