"""Single passes over arrays that torch would make several times."""

import numpy
from numpy import float32, ndarray, uint32

from at_allennlp.kernels.compiler import kernel


@kernel
def dropout_mask(count: int, probability: float, seed: int) -> ndarray:
    """0 with the given probability, else 1 / (1 - probability): a hash of the seed and position."""
    mask = numpy.empty(count, float32)
    threshold, kept = uint32(probability * 2**32), float32(1 / (1 - probability))
    low, high = uint32(seed), uint32(seed >> 32)
    for i in range(count):
        bits = uint32((uint32(i) + low) * uint32(0x9E3779B1))
        bits = uint32((bits ^ (bits >> uint32(16)) ^ high) * uint32(0x85EBCA6B))
        bits = uint32((bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
        mask[i] = kept if uint32(bits ^ (bits >> uint32(16))) >= threshold else float32(0)
    return mask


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
) -> None:
    step_size, mean_rate, square_rate, epsilon = settings[0], settings[1], settings[2], settings[3]
    for index in range(len(rows)):
        row = rows[index]
        for j in range(gradient.shape[1]):
            slope = gradient[index, j]
            new_mean = mean[row, j] + mean_rate * (slope - mean[row, j])
            new_square = square[row, j] + square_rate * (slope * slope - square[row, j])
            mean[row, j], square[row, j] = new_mean, new_square
            values[row, j] -= step_size * new_mean / (numpy.sqrt(new_square) + epsilon)


@kernel
def weighted_affine(table: ndarray, slope: ndarray, offset: ndarray, weights: ndarray) -> ndarray:
    """(table * slope + offset) * weights, with a slope and offset by column and a weight by row."""
    out = numpy.empty_like(table)
    for row in range(len(table)):
        weight = weights[row]
        for j in range(table.shape[1]):
            out[row, j] = (table[row, j] * slope[j] + offset[j]) * weight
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
