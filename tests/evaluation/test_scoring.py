import pytest

from at_allennlp.evaluation import scoring

GOLD = [["D", "N", "V"], ["N", None, "V"], [None]]
TAGS = [["D", "V", "V"], ["N", "D", "V"], ["N"]]
GOLD_SPANS = [["B-PER", "I-PER", "O", "B-LOC"], ["B-LOC", "O", "B-ORG"]]
SPAN_TAGS = [["B-PER", "O", "O", "B-LOC"], ["B-ORG", "O", "O"]]


def test_unknown_gold_tags_are_not_scored():
    assert scoring.score_counts(GOLD, TAGS, spans=False).tolist() == [[2, 3], [2, 2], [0, 0]]
    assert scoring.sentence_counts(GOLD, TAGS).tolist() == [[0, 1], [1, 1], [0, 0]]


def test_span_f1():
    # One match among 4 gold and 3 predicted spans: precision 1/3, recall 1/4, F1 2/7.
    assert scoring.score_counts(GOLD_SPANS, SPAN_TAGS, spans=True).tolist() == [[2, 4], [0, 3]]


def test_a_span_over_unknown_words_costs_nothing():
    gold, tags = [["B-PER", None, "O", None]], [["B-PER", "I-PER", "O", "B-LOC"]]
    assert scoring.score_counts(gold, tags, spans=True).tolist() == [[2, 2]]


def test_label_scores_and_confusions_of_tags():
    assert scoring.label_scores(GOLD, TAGS, spans=False) == {
        "D": (1, 1, 1, 1),
        "N": pytest.approx((2, 1, 1 / 2, 2 / 3)),
        "V": pytest.approx((2, 2 / 3, 1, 4 / 5)),
    }
    assert scoring.confusions(GOLD, TAGS, spans=False) == {("N", "V"): 1}


def test_label_scores_and_confusions_of_spans():
    assert scoring.label_scores(GOLD_SPANS, SPAN_TAGS, spans=True) == {
        "PER": (1, 0, 0, 0),
        "LOC": pytest.approx((2, 1, 1 / 2, 2 / 3)),
        "ORG": (1, 0, 0, 0),
    }
    assert scoring.confusions(GOLD_SPANS, SPAN_TAGS, spans=True) == {
        ("PER", None): 1,
        (None, "PER"): 1,
        ("LOC", "ORG"): 1,
        ("ORG", None): 1,
    }
