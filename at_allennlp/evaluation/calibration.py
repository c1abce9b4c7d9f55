"""Whether a tag given with confidence c is right a share c of the time."""

from collections.abc import Sequence

import numpy

from at_allennlp.evaluation.scoring import Tags

BINS = 10


def reliability(
    gold: Sequence[Tags], predicted: Sequence[Tags], confidences: Sequence[Sequence[float]]
) -> numpy.ndarray:
    """(BINS, 3): the words, their summed confidence and the words right, in bins of equal width."""
    scored = [
        (1.0, confidence, gold_tag == tag)
        for sentence in zip(gold, predicted, confidences, strict=True)
        for gold_tag, tag, confidence in zip(*sentence, strict=True)
        if gold_tag is not None
    ]
    words = numpy.array(scored, dtype=float).reshape(-1, 3)
    bins = numpy.zeros((BINS, 3))
    numpy.add.at(bins, numpy.minimum((words[:, 1] * BINS).astype(int), BINS - 1), words)
    return bins


def expected_calibration_error(bins: numpy.ndarray) -> float:
    """The gap between confidence and accuracy in each bin, weighted by the bin's words."""
    return float(numpy.abs(bins[:, 1] - bins[:, 2]).sum() / bins[:, 0].sum())
