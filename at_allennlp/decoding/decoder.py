"""From label scores to results. Every kind of model is decoded here."""

import math
from collections.abc import Iterator
from typing import Optional

import numpy

from at_allennlp.decoding import chains
from at_allennlp.decoding.chains import ChainScores
from at_allennlp.decoding.labels import LabelSet
from at_allennlp.decoding.results import TaggedColumn, TaggedSpan, TagSequence
from at_allennlp.formats.labels.schemes import Span, extract_spans
from at_allennlp.words.packing import Packing, softmax


def best_labels(
    scores: numpy.ndarray, packing: Packing, labels: LabelSet, confidences: bool
) -> list[TaggedColumn]:
    """Each word's likeliest label, by itself."""
    tags = packing.split(labels.to_tags(scores.argmax(1).tolist()))
    if not confidences:
        return [TaggedColumn(sentence) for sentence in tags]
    return list(map(TaggedColumn, tags, packing.split(softmax(scores).max(1).tolist())))


def best_tags(
    scores: numpy.ndarray,
    packing: Packing,
    chain: ChainScores,
    labels: LabelSet,
    confidences: bool,
    n_best: int,
    min_probability: Optional[float] = None,
) -> list[TaggedColumn]:
    """Each sentence's likeliest tags and their spans, with what else is asked for.

    With `min_probability`, a column of spans has those that are so likely instead.
    """
    least = min_probability if labels.scheme else None
    if confidences or n_best or least:
        posterior = ChainPosterior(scores, packing, chain, labels)
    if least:
        flat_path = posterior.path_of_likely_spans(least)
    else:
        flat_path = chains.best_path(scores, packing, chain).tolist()
    shares = packing.split(posterior.confidences(flat_path)) if confidences else None

    results = []
    for index, path in enumerate(packing.split(flat_path)):
        tags, spans, best = labels.to_tags(path), None, None
        if labels.scheme is not None:
            spans = [
                TaggedSpan(*span, posterior.span_probability(index, span, path) if shares else None)
                for span in extract_spans(tags)
            ]
        if n_best:
            paths = posterior.best_paths(index, n_best)
            best = [TagSequence(labels.to_tags(other), chance) for other, chance in paths]
        results.append(TaggedColumn(tags, shares[index] if shares else None, spans, best))
    return results


class ChainPosterior:
    """For a batch: the CRF's distribution over the label sequences that obey the scheme."""

    def __init__(
        self, scores: numpy.ndarray, packing: Packing, chain: ChainScores, labels: LabelSet
    ) -> None:
        self._scores, self._chain = scores, chain
        self._bounds, self._labels = packing.bounds, labels
        self._log_partitions, self._prefixes, self._marginals = chains.forward_backward(
            scores, packing, chain
        )

    def confidences(self, path: list[int]) -> list[float]:
        """For each word of the batch, the probability of its tag as the training file spells it."""
        labels = self._labels
        # IOB2 writes B for both B and U, so the tag's probability is the sum of two labels'.
        merged = {"IOB2": {"U": "B", "L": "I"}, "IOB1": dict.fromkeys("BLU", "I")}
        prefixes = merged.get(labels.scheme or "", {})
        spelled = numpy.array([prefixes.get(name[0], name[0]) + name[1:] for name in labels.names])
        totals = (self._marginals * (spelled[:, None] == spelled)[path]).sum(1)
        if labels.scheme == "IOB1":
            self._separate_iob1_beginnings(path, totals)
        return totals.clip(0, 1).tolist()

    def _separate_iob1_beginnings(self, path: list[int], totals: numpy.ndarray) -> None:
        """IOB1 writes B only just after a span of the same kind, which takes two labels to tell."""
        ids, firsts = self._labels.ids, set(self._bounds.tolist())
        for word, label in enumerate(path):
            kind = self._labels.names[label][1:]
            if kind and word not in firsts:
                pairs = [[ids[end + kind], ids[start + kind]] for end in "LU" for start in "BU"]
                abutting = sum(self._probability(word - 1, pair) for pair in pairs)
                abuts = path[word - 1 : word + 1] in pairs
                totals[word] = abutting if abuts else totals[word] - abutting

    def span_probability(self, sentence: int, span: Span, path: list[int]) -> float:
        """Of exactly this span, which is on the sentence's `path`."""
        return self._probability(self._bounds[sentence] + span.start, path[span.start : span.end])

    def path_of_likely_spans(self, least: float) -> list[int]:
        """For the batch: spans of at least that probability, taken best first where they fit."""
        outside = self._labels.ids["O"]
        path = [outside] * len(self._scores)
        for _, first, labels in sorted(self._likely_spans(least), reverse=True):
            if set(path[first : first + len(labels)]) == {outside}:
                path[first : first + len(labels)] = labels
        return path

    def _likely_spans(self, least: float) -> Iterator[tuple[float, int, list[int]]]:
        """Each one's probability, first word and labels. No span is likelier than its own end."""
        names, ids = self._labels.names, self._labels.ids
        for word, label in numpy.argwhere(self._marginals >= least).tolist():
            prefix, kind = names[label][0], names[label][1:]
            chance, end = self._marginals[word, label], [label]
            if prefix == "U":
                yield chance, word, end
            # The end grows to the left, until it is too unlikely. No sentence begins with I or L.
            while prefix == "L" and chance >= least:
                word, begin, inside = word - 1, ids["B" + kind], ids["I" + kind]
                before = self._prefixes[word] + self._chain.transitions[:, end[0]]
                chances = chance * numpy.exp(before - numpy.logaddexp.reduce(before))
                if chances[begin] >= least:
                    yield chances[begin], word, [begin, *end]
                chance = chances[inside]
                end.insert(0, inside)

    def best_paths(self, sentence: int, count: int) -> list[tuple[list[int], float]]:
        scores = self._scores[self._bounds[sentence] : self._bounds[sentence + 1]]
        paths = chains.best_paths(scores, *self._chain, count)
        log_partition = self._log_partitions[sentence]
        return [(path, min(math.exp(score - log_partition), 1.0)) for path, score in paths]

    def _probability(self, first: int, path: list[int]) -> float:
        probability = chains.path_probability(
            self._prefixes, self._marginals, self._chain.transitions, first, numpy.array(path)
        )
        return min(probability, 1.0)
