"""Rows of a table that is standardised by frequency, and the gradient of that table."""

import numpy
from numpy import float32, ndarray

from at_allennlp.kernels.arrays import weighted_affine, weighted_moments
from at_allennlp.kernels.compiler import kernel
from at_allennlp.kernels.jobs import handing_over


@kernel
def standardizer(table: ndarray, frequencies: ndarray, floor: float) -> tuple[ndarray, ndarray]:
    """Each column's mean, and 1 / sqrt(its variance + floor)."""
    mean, variance = weighted_moments(table, frequencies)
    scale = numpy.empty(len(mean), float32)
    for j in range(len(scale)):
        scale[j] = 1 / numpy.sqrt(variance[j] + floor)
    return mean.astype(float32), scale


@kernel
def standardized_rows(table: ndarray, ids: ndarray, mean: ndarray, scale: ndarray) -> ndarray:
    rows = numpy.empty((len(ids), table.shape[1]), float32)
    for index in range(len(ids)):
        if not 0 <= ids[index] < len(table):
            raise IndexError("The vocabulary has more entries than the embedding has rows.")
        row = table[ids[index]]
        for j in range(len(row)):
            rows[index, j] = (row[j] - mean[j]) * scale[j]
    return rows


@kernel
def add_table_gradient(
    table: ndarray,
    ids: ndarray,
    frequencies: ndarray,
    mean: ndarray,
    scale: ndarray,
    d_rows: ndarray,
    d_table: ndarray,
) -> None:
    slope, offset = numpy.zeros(len(mean), float32), numpy.zeros(len(mean), float32)
    for index in range(len(ids)):
        row, d_row = table[ids[index]], d_table[ids[index]]
        for j in range(len(row)):
            d_row[j] += d_rows[index, j] * scale[j]
        for j in range(len(row)):
            offset[j] -= d_rows[index, j]
            slope[j] -= d_rows[index, j] * (row[j] - mean[j])
    # Every row moves the mean and variance, in proportion to its frequency.
    for j in range(len(mean)):
        slope[j] *= scale[j] * scale[j] * scale[j]
        offset[j] = offset[j] * scale[j] - mean[j] * slope[j]
    weighted_affine(table, slope, offset, frequencies, d_table)


_table_gradient_call = handing_over(add_table_gradient)


@kernel
def describe_table_gradient(slot: ndarray, arguments: tuple) -> None:
    _table_gradient_call(slot, arguments)
