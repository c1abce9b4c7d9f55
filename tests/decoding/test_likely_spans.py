"""Spans above a probability, against all paths written out."""

from collections import Counter
from itertools import pairwise, product

import numpy
import pytest

from at_allennlp.decoding.chains import ChainScores
from at_allennlp.decoding.decoder import best_tags
from at_allennlp.decoding.labels import LabelSet
from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.words.packing import Packing

NAMES = ["O", *(f"{prefix}-{kind}" for kind in "XY" for prefix in "BILU")]
LENGTHS = [5, 1, 3, 4, 2]


def may_follow(before, after):
    is_open, goes_on = before[0] in "BI", after[0] in "IL"
    return is_open == goes_on and (not is_open or before[1:] == after[1:])


def random_chain(draw):
    barred = numpy.where([[may_follow(a, b) for b in NAMES] for a in NAMES], 0, -numpy.inf)
    parts = barred, barred[0], barred[:, 0]
    return ChainScores(*(part + draw.normal(size=part.shape) for part in parts))


def enumerated(scores, chain, labels):
    """The probability of each span, and that of each tag at each place."""
    paths = [[label] for label in range(len(NAMES))]
    for _ in scores[1:]:
        longer = product(paths, range(len(NAMES)))
        paths = [[*path, n] for path, n in longer if may_follow(NAMES[path[-1]], NAMES[n])]
    spans, tags, total = Counter(), Counter(), 0
    for path in paths:
        steps = sum(chain.transitions[pair] for pair in pairwise(path))
        own = scores[range(len(path)), path].sum()
        weight = numpy.exp(own + steps + chain.start[path[0]] + chain.end[path[-1]])
        spans.update(dict.fromkeys(extract_spans(labels.to_tags(path)), weight))
        tags.update(dict.fromkeys(enumerate(labels.to_tags(path)), weight))
        total += weight
    return ({key: weight / total for key, weight in each.items()} for each in (spans, tags))


@pytest.mark.parametrize("scheme", ["IOB1", "IOB2", "BIOES"])
def test_likely_spans_are_taken_best_first_and_without_overlap(scheme):
    draw, labels, packing = numpy.random.default_rng(0), LabelSet(NAMES, scheme), Packing(LENGTHS)
    off_the_best_path = set()
    for _ in range(5):
        scores, chain = draw.normal(size=(packing.size, len(NAMES))), random_chain(draw)
        scores[:, [name[0] in "OU" for name in NAMES]] -= 1  # so that long spans have a chance
        best = best_tags(scores, packing, chain, labels, False, 0)
        for index, own in enumerate(numpy.split(scores, packing.starts[1:])):
            spans, tags = enumerated(own, chain, labels)
            for least in (0.001, 0.05, 0.2, 0.5, 0.8, 1):
                taken = []
                for span in sorted(spans, key=spans.get, reverse=True):
                    is_free = all(span.end <= t.start or t.end <= span.start for t in taken)
                    taken += [span] * bool(is_free and spans[span] >= least)
                taken.sort(key=lambda span: span.start)
                found = best_tags(scores, packing, chain, labels, True, 0, least)[index]
                assert extract_spans(found.tags) == taken
                assert [(s.label, s.start, s.end, s.probability) for s in found.spans] == [
                    (*span, pytest.approx(spans[span])) for span in taken
                ]
                assert found.confidences == pytest.approx([tags[e] for e in enumerate(found.tags)])
                off_the_best_path |= set(taken).difference(extract_spans(best[index].tags))
    assert {span.end - span.start for span in off_the_best_path} >= {1, 2, 3}
