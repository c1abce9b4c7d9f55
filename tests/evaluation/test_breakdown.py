import pytest

from at_allennlp.evaluation.scoring import (
    assign_buckets,
    bucket_counts,
    expected_calibration_error,
    reliability,
)


def test_bucket_edges():
    training = [["a"] + ["b"] * 9 + ["c"] * 10 + ["d"] * 99 + ["e"] * 100 + ["\u00e9"]]
    assert assign_buckets(training, [["A", "a", "b", "c", "d", "e", "e\u0301"]]) == [
        [0, 1, 1, 2, 2, 3, 1]
    ]


def test_words_and_neighbours_within_the_sentence():
    buckets, gold = [[0, 3, 1], [0, 3]], [["N", "V", "N"], ["N", None]]
    tags = [["X", "V", "N"], ["N", "X"]]
    words = bucket_counts(buckets, gold, tags).sum(axis=1)
    assert words.tolist() == [[1, 2], [1, 1], [0, 0], [1, 1]]
    neighbours = bucket_counts(buckets, gold, tags, neighbours=True).sum(axis=1)
    assert neighbours.tolist() == [[1, 1], [1, 1], [0, 0], [2, 3]]


def test_expected_calibration_error():
    gold, tags = [["A", "A", "A"], ["A", None]], [["A", "B", "A"], ["A", "B"]]
    bins = reliability(gold, tags, [[1.0, 0.92, 0.96], [0.55, 0.1]])
    assert bins[9] == pytest.approx([3, 2.88, 2])
    assert bins[5] == pytest.approx([1, 0.55, 1])
    assert expected_calibration_error(bins) == pytest.approx(3 / 4 * (0.96 - 2 / 3) + 1 / 4 * 0.45)
