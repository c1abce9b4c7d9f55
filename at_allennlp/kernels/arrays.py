"""Single passes over arrays that torch would make several times."""

from typing import Optional

import numpy
from numpy import float32, ndarray, uint32

from at_allennlp.kernels.compiler import kernel
from at_allennlp.kernels.jobs import handing_over


@kernel
def dropped(values: ndarray, probability: float, seed: int) -> ndarray:
    """Each times 0 or 1 / (1 - probability), as a hash of the seed and its position decides."""
    out = numpy.empty(len(values), float32)
    threshold, kept = uint32(probability * 2**32), float32(1 / (1 - probability))
    low, high = uint32(seed), uint32(seed >> 32)
    for i in range(len(values)):
        bits = uint32((uint32(i) + low) * uint32(0x9E3779B1))
        bits = uint32((bits ^ (bits >> uint32(16)) ^ high) * uint32(0x85EBCA6B))
        bits = uint32((bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
        factor = kept if uint32(bits ^ (bits >> uint32(16))) >= threshold else float32(0)
        out[i] = values[i] * factor
    return out


def dropout_mask(count: int, probability: float, seed: int) -> ndarray:
    """For the first release's users."""
    return dropped(numpy.ones(count, float32), probability, seed)


@kernel
def weighted_moments(table: ndarray, weights: ndarray) -> tuple[ndarray, ndarray]:
    """The mean and variance of each column, for row weights that sum to 1."""
    sums, squares = numpy.zeros(table.shape[1]), numpy.zeros(table.shape[1])
    total = 0.0
    for row in range(len(table)):
        weight = numpy.float64(weights[row])
        total += weight
        for j in range(table.shape[1]):
            share = weight * table[row, j]
            sums[j] += share
            squares[j] += share * table[row, j]
    mean = sums / total
    return mean, numpy.maximum(squares / total - mean * mean, 0)


@kernel
def adam(
    values: ndarray,  # (rows, columns), as are the two moments
    mean: ndarray,
    square: ndarray,
    rows: ndarray,  # the row that each row of the gradient belongs to
    gradient: ndarray,
    settings: ndarray,  # step size, 1 - beta1, 1 - beta2, epsilon
    decay: float = 1.0,  # multiplies the values first
) -> None:
    step_size, mean_rate, square_rate, epsilon = settings[0], settings[1], settings[2], settings[3]
    for index in range(len(rows)):
        row = rows[index]
        for j in range(gradient.shape[1]):
            slope = gradient[index, j]
            new_mean = mean[row, j] + mean_rate * (slope - mean[row, j])
            new_square = square[row, j] + square_rate * (slope * slope - square[row, j])
            mean[row, j], square[row, j] = new_mean, new_square
            change = step_size * new_mean / (numpy.sqrt(new_square) + epsilon)
            values[row, j] = values[row, j] * float32(decay) - change


@kernel
def weighted_affine(
    table: ndarray, slope: ndarray, offset: ndarray, weights: ndarray, to: Optional[ndarray] = None
) -> ndarray:
    """(table * slope + offset) * weights, with a slope and offset by column and a weight by row.

    It is added `to` an array in place, if one is given.
    """
    out = numpy.zeros_like(table) if to is None else to
    for row in range(len(table)):
        weight = weights[row]
        for j in range(table.shape[1]):
            out[row, j] += (table[row, j] * slope[j] + offset[j]) * weight
    return out


@kernel
def sum_of_squares(values: ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += numpy.float64(values[i]) ** 2
    return total


@kernel
def momentum_step(values: ndarray, velocity: ndarray, gradient: ndarray, settings: ndarray) -> None:
    rate, momentum, scale = settings[0], settings[1], settings[2]
    for i in range(len(values)):
        moved = momentum * velocity[i] + scale * gradient[i]
        # The rows of rare words would decay into subnormal numbers, which some CPUs are slow at.
        moved = float32(0) if abs(moved) < float32(1e-30) else moved
        velocity[i] = moved
        values[i] -= rate * moved


_adam_call = handing_over(adam)
_sum_of_squares_call = handing_over(sum_of_squares)
_momentum_step_call = handing_over(momentum_step)


@kernel
def describe_adam(slot: ndarray, arguments: tuple) -> None:
    _adam_call(slot, arguments)


@kernel
def describe_sum_of_squares(slot: ndarray, arguments: tuple) -> None:
    _sum_of_squares_call(slot, arguments)


@kernel
def describe_momentum_step(slot: ndarray, arguments: tuple) -> None:
    _momentum_step_call(slot, arguments)
