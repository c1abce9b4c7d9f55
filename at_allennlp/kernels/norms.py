"""Scaling groups of rows to a norm. Sums are in float64, where tiny squares do not underflow."""

import numpy
from numpy import float64, ndarray

from at_allennlp.kernels.compiler import kernel


@kernel
def add_squares(rows: ndarray, groups: ndarray, real: ndarray, totals: ndarray) -> None:
    """For each group, `totals` has a count of real numbers and the sum of their squares."""
    for index in range(len(rows)):
        if real[index]:
            squares = 0.0
            for j in range(rows.shape[1]):
                squares += float64(rows[index, j]) * float64(rows[index, j])
            totals[groups[index], 0] += rows.shape[1]
            totals[groups[index], 1] += squares


@kernel
def rescaled(rows: ndarray, groups: ndarray, real: ndarray, totals: ndarray, to: float) -> ndarray:
    """Each group with a root mean square of `to`; 0 on padding, and where the group has no norm."""
    out = numpy.empty_like(rows)
    for index in range(len(rows)):
        factor = to * numpy.sqrt(totals[groups[index], 0] / totals[groups[index], 1])
        if not (real[index] and numpy.isfinite(factor)):
            factor = 0.0
        for j in range(rows.shape[1]):
            out[index, j] = rows[index, j] * factor
    return out
