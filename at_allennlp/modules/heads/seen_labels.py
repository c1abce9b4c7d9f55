"""What labels each word had in training, as a hint to a head."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Optional

import numpy
import torch
from scipy.sparse import csr_matrix

from at_allennlp.core.labels import Tags
from at_allennlp.data.fields import SentenceBatch, normalize
from at_allennlp.data.layout import on_device
from at_allennlp.formats.sentence import Sentence
from at_allennlp.modules.stored import stored_json

# Words are told apart by how often they were seen, in powers of two.
_LEVELS = 8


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
        words, ids, counts = ([entry[index] for entry in entries] for index in range(3))
        # Row 0 is for unseen words.
        self._rows = {word: row for row, word in enumerate(dict.fromkeys(words), 1)}
        places = [self._rows[word] for word in words], ids
        self._counts = csr_matrix((counts, places), (len(self._rows) + 1, labels), numpy.float32)
        # For each level: the weight of having been seen at all, and that of the label's share.
        self.weights = torch.nn.Parameter(torch.ones(_LEVELS, 2))
        self.weights.decays = False  # type: ignore[attr-defined]

    def _count(self, examples: Sequence[Sentence]) -> list[tuple[str, int, int]]:
        counts: Counter[tuple[str, int]] = Counter()
        for sentence in examples:
            ids = self._to_ids(sentence.columns[self._column]).tolist()
            counts.update(zip((normalize(word).lower() for word in sentence.words), ids))
        return [(word, label, count) for (word, label), count in counts.items() if label >= 0]

    def forward(self, scores: torch.Tensor, batch: SentenceBatch) -> torch.Tensor:
        """`scores`, (words, labels), with the hints added."""
        key = self._column, "seen", self.training
        if key not in batch.scratch:
            batch.scratch[key] = [on_device(part, scores.device) for part in self._hints(batch)]
        places, levels, hints = batch.scratch[key]
        bonus = (self.weights.index_select(0, levels) * hints).sum(1)
        return scores.flatten().index_add(0, places, bonus).view_as(scores)

    def _hints(self, batch: SentenceBatch) -> tuple[numpy.ndarray, ...]:
        """For each label that a word was seen with: its place in the scores, a level, two hints."""
        words = map(self._rows.get, map(str.lower, batch.words), repeat(0))
        rows = self._counts[numpy.fromiter(words, numpy.int64)]
        owners = numpy.repeat(numpy.arange(len(batch.words)), numpy.diff(rows.indptr))
        labels, counts = rows.indices, rows.data
        if self.training and self._column in batch.columns:
            gold = batch.targets(self._column, "ids", lambda _, tags: self._to_ids(tags))
            counts = counts - (numpy.concatenate(gold)[owners] == labels)
        totals = numpy.bincount(owners, counts)[owners].astype(numpy.float32)
        levels = numpy.frexp(totals)[1].clip(max=_LEVELS - 1).astype(numpy.int64)
        hints = numpy.stack([counts.clip(max=1), counts / totals.clip(min=1)], axis=1)
        return owners * rows.shape[1] + labels, levels, hints
