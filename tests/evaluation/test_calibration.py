import pytest

from at_allennlp.evaluation.calibration import expected_calibration_error, reliability


def test_expected_calibration_error():
    gold, tags = [["A", "A", "A"], ["A", None]], [["A", "B", "A"], ["A", "B"]]
    bins = reliability(gold, tags, [[1.0, 0.92, 0.96], [0.55, 0.1]])
    assert bins[9] == pytest.approx([3, 2.88, 2])
    assert bins[5] == pytest.approx([1, 0.55, 1])
    assert expected_calibration_error(bins) == pytest.approx(3 / 4 * (0.96 - 2 / 3) + 1 / 4 * 0.45)
