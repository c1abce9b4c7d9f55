import random

import pytest
from seqeval.metrics import f1_score
from seqeval.metrics.sequence_labeling import get_entities

from at_allennlp.formats.labels.schemes import (
    SCHEMES,
    Span,
    count_ill_formed,
    extract_spans,
    recognize_scheme,
    spans_to_tags,
)


def tags_of(text):
    return [None if tag == "_" else tag for tag in text.split()]


def random_tags(draw, prefixes, length):
    options = ["O", "O", *(f"{p}-{label}" for p in prefixes for label in ("LOC", "creative-work"))]
    return draw.choices(options, k=length)


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_spans_and_scores_equal_seqevals(prefixes):
    draw = random.Random(0)
    gold = [random_tags(draw, prefixes, draw.randrange(1, 12)) for _ in range(1500)]
    guess = [random_tags(draw, prefixes, len(tags)) for tags in gold]
    for tags in gold:
        expected = [(label, start, last + 1) for label, start, last in get_entities(tags)]
        assert extract_spans(tags) == expected
        assert extract_spans([t.replace("E-", "L-").replace("S-", "U-") for t in tags]) == expected
    wanted, found = (
        {(index, span) for index, tags in enumerate(corpus) for span in extract_spans(tags)}
        for corpus in (gold, guess)
    )
    f1 = 2 * len(wanted & found) / (len(wanted) + len(found))
    assert f1 == pytest.approx(f1_score(gold, guess), abs=1e-12)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_written_tags_are_well_formed_recognised_and_read_back(scheme):
    draw = random.Random(1)
    corpus = []
    for _ in range(300):
        spans = extract_spans(random_tags(draw, "BIES", 9))
        tags = spans_to_tags(spans, 9, scheme)
        assert extract_spans(tags) == spans
        assert count_ill_formed(tags, scheme) == 0
        hidden = [None if draw.random() < 0.3 else tag for tag in tags]
        assert count_ill_formed(hidden, scheme) == 0
        corpus.append(hidden)
    assert recognize_scheme(corpus) == scheme


@pytest.mark.parametrize(
    "text, scheme",
    [
        ("B-LOC O B-LOC B-LOC", "IOB2"),
        ("B-NP I-NP B-VP", "IOB2"),
        ("B-LOC O B-PER O I-LOC", "IOB2"),
        ("I-LOC O I-PER", "IOB1"),
        ("O _ I-LOC O B-LOC", "IOB2"),
        ("S-LOC O", "BIOES"),
        ("U-LOC O", "BIOUL"),
        ("B I O", "IOB2"),
        ("O O", None),
        ("_ _", None),
        ("NOUN VERB", None),
        ("B-NOUN VERB -LRB- I-X", None),
        ("S-SG E-PL I-X", None),
        ("O S L E U", None),
        ("B I O N V", None),
        ("I-------- B-------- O", None),
    ],
)
def test_recognition(text, scheme):
    assert recognize_scheme([tags_of(text)]) == scheme


@pytest.mark.parametrize(
    "text, scheme, count",
    [
        ("O I-A I-A O I-B", "IOB2", 2),
        ("B-A I-B", "IOB2", 1),
        ("_ I-A", "IOB2", 0),
        ("O B-A", "IOB1", 1),
        ("B-A I-A O", "BIOES", 1),
        ("B-A I-A _", "BIOES", 0),
        ("O E-A _", "BIOES", 1),
        ("S-A", "BIOUL", 1),
    ],
)
def test_ill_formed_spans(text, scheme, count):
    assert count_ill_formed(tags_of(text), scheme) == count


def test_spans_without_labels():
    assert spans_to_tags(extract_spans(["B", "I", "O"]), 3, "BIOUL") == ["B", "L", "O"]


def test_overlapping_spans_cannot_be_written():
    with pytest.raises(ValueError, match="overlaps"):
        spans_to_tags([Span("A", 0, 2), Span("B", 1, 3)], 3, "IOB2")
