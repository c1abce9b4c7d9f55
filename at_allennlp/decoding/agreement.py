"""Making a word's UPOS, XPOS and features fit one another, though each head chose by itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Optional

import numpy

from at_allennlp.decoding import chains
from at_allennlp.decoding.labels import LabelSet
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.sentence import FEATURES
from at_allennlp.words.packing import Packing, softmax

AGREEING = ("upos", "xpos", FEATURES)
ChainOrNone = Optional[chains.ChainScores]

# For a column, and some whole sentences' places in the batch and packing: its scores and its chain.
ScoresOf = Callable[[str, numpy.ndarray, Packing], tuple[numpy.ndarray, ChainOrNone]]


class Agreement:
    """Replaces a combination of labels that training lacked by the likeliest that it had.

    Each of the `entries` is a label or None for each of AGREEING, and then a count. `labels` has
    the columns that take part.
    """

    def __init__(self, entries: Sequence[Sequence[Any]], labels: Mapping[str, LabelSet]) -> None:
        self.entries, self.labels = entries, labels
        own = [{name: entry[AGREEING.index(name)] for name in labels} for entry in entries]
        whole = (each for each in own if all(each[name] in labels[name].ids for name in labels))
        self._seen = {tuple(each.values()) for each in whole}
        columns = zip(labels.values(), zip(*sorted(self._seen)))
        self._ids = [label_set.to_ids(tags) for label_set, tags in columns]
        # Good and Turing's estimate of how often a word's right combination is a new one.
        counts = [entry[-1] for entry in entries]
        self._novelty = counts.count(1) / max(sum(counts), 1)

    def mend(
        self, results: Mapping[str, Sequence[TaggedColumn]], packing: Packing, scores_of: ScoresOf
    ) -> None:
        """Change the `results` in place. A new label's confidence is its own head's."""
        if not self._seen:
            return
        sentences = list(zip(*(results[name] for name in self.labels)))
        odd = [
            (index, place)
            for index, columns in enumerate(sentences)
            for place, tags in enumerate(zip(*(column.tags for column in columns)))
            if tags not in self._seen
        ]
        if not odd:
            return
        shares = self._probabilities(numpy.array(odd), packing, scores_of)
        for (index, place), *own in zip(odd, *shares):
            chances = numpy.prod([share[ids] for share, ids in zip(own, self._ids)], axis=0)
            best = chances.argmax()
            # Heads that are sure enough of a new combination are believed.
            if chances[best] <= self._novelty * numpy.prod([share.max() for share in own]):
                continue
            parts = zip(sentences[index], self.labels.values(), own, self._ids)
            for column, labels, share, ids in parts:
                column.tags[place] = labels.names[ids[best]]
                if column.confidences:
                    column.confidences[place] = min(float(share[ids[best]]), 1.0)

    def _probabilities(
        self, words: numpy.ndarray, packing: Packing, scores_of: ScoresOf
    ) -> list[numpy.ndarray]:
        """For each column, (words, labels). `words` has each one's sentence and place in it."""
        sentences, owners = numpy.unique(words[:, 0], return_inverse=True)
        few, found = Packing(packing.lengths[sentences]), []
        for name in self.labels:
            scores, chain = scores_of(name, packing.positions_of(sentences), few)
            shares = chains.forward_backward(scores, few, chain)[2] if chain else softmax(scores)
            found.append(shares[few.starts[owners] + words[:, 1]])
        return found
