"""One direction of one LSTM layer, over sequences laid end to end.

Weights are torch's: the gates are input, forget, candidate, output. Sequences are given longest
first, by `starts` and `lengths`, so those still running at any step are the first few of a group.
"""

import numpy
from numpy import float32, ndarray

from at_allennlp.kernels.compiler import kernel
from at_allennlp.kernels.panels import PANEL_WIDTH, multiply, pack

# Sequences advanced together: few enough that their states stay in cache beside the weights.
_GROUP = 24


@kernel
def _squash(values: ndarray, count: int) -> None:
    """The logistic function of the first `count` values, in place, in a form that vectorises."""
    for i in range(count):
        x = -values[i]
        x = float32(-60) if x < float32(-60) else x
        x = float32(60) if x > float32(60) else x
        # exp(x) = 2^n exp(r), with |r| <= log(2) / 2 and a Taylor series for exp(r).
        n = numpy.floor(x * float32(1.4426950408889634) + float32(0.5))
        r = x - n * float32(0.6931471805599453)
        series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
        series = float32(1) + r * (float32(0.5) + r * (float32(1 / 6) + r * series))
        power = numpy.int32(numpy.int32(n + float32(127)) << 23).view(float32)
        values[i] = float32(1) / (float32(1) + power * (float32(1) + r * series))


@kernel
def _copy(source: ndarray, target: ndarray) -> None:
    # Slice assignment checks for overlap and broadcasting, which costs more than these short rows.
    for j in range(len(target)):
        target[j] = source[j]


@kernel
def forward(
    inputs: ndarray,  # (input rows, input size)
    sources: ndarray,  # (positions,): the input row at each position
    weight_ih: ndarray,
    weight_hh: ndarray,
    bias: ndarray,
    starts: ndarray,
    lengths: ndarray,
    reverse: bool,
    targets: ndarray,  # (positions,): the output row that takes each position's state, or -1
    outputs: ndarray,  # (output rows, directions * size)
    remember: bool,
) -> tuple[ndarray, ndarray]:
    """Fill this direction's half of `outputs`; with `remember`, return what `backward` needs."""
    size = weight_hh.shape[1]
    column = size if reverse else 0
    projected = numpy.dot(inputs, weight_ih.T)
    panels = pack(weight_hh.T)
    width = len(panels) * PANEL_WIDTH
    kept = len(sources) if remember else 0
    # Per position: the four gates, the previous cell, and the squashed new cell.
    trace = numpy.empty((kept, 6, size), float32)
    previous_states = numpy.empty((kept, size), float32)

    gates = numpy.empty((_GROUP, width), float32)
    states = numpy.empty((_GROUP, size), float32)
    cells = numpy.empty((_GROUP, size), float32)
    squashed = numpy.empty((_GROUP, size), float32)
    positions = numpy.empty(_GROUP, numpy.int64)
    # tanh(x) = 2 logistic(2x) - 1, so that one loop squashes all four gates.
    steepness = numpy.ones(4 * size, float32)
    steepness[2 * size : 3 * size] = 2

    for first in range(0, len(starts), _GROUP):
        running = min(_GROUP, len(starts) - first)
        gates[:], states[:], cells[:] = 0, 0, 0
        for step in range(lengths[first]):
            while lengths[first + running - 1] <= step:
                running -= 1
            if step:
                multiply(states, running, panels, gates)
            for row in range(running):
                offset = lengths[first + row] - 1 - step if reverse else step
                positions[row] = starts[first + row] + offset
                source = sources[positions[row]]
                for j in range(4 * size):
                    gates[row, j] = (gates[row, j] + projected[source, j] + bias[j]) * steepness[j]
            _squash(gates.reshape(-1), running * width)
            for row in range(running):
                forget, candidate = gates[row, size:], gates[row, 2 * size :]
                if remember:
                    _copy(gates[row], trace[positions[row], :4].reshape(-1))
                    _copy(cells[row], trace[positions[row], 4])
                    _copy(states[row], previous_states[positions[row]])
                for j in range(size):
                    written = gates[row, j] * (float32(2) * candidate[j] - float32(1))
                    cell = forget[j] * cells[row, j] + written
                    cells[row, j] = cell
                    squashed[row, j] = float32(2) * cell
            _squash(squashed.reshape(-1), running * size)
            for row in range(running):
                output_gate = gates[row, 3 * size :]
                for j in range(size):
                    states[row, j] = output_gate[j] * (float32(2) * squashed[row, j] - float32(1))
                if remember:
                    _copy(squashed[row], trace[positions[row], 5])
                if targets[positions[row]] >= 0:
                    _copy(states[row], outputs[targets[positions[row]], column : column + size])
    return trace, previous_states


@kernel
def _cell_backward(trace: ndarray, d_state: ndarray, d_cell: ndarray, d_gates: ndarray) -> None:
    """One position: fill `d_gates` (4, size), and carry `d_cell` back a step."""
    one, two = float32(1), float32(2)
    size = len(d_cell)
    # Short loops with one output each: the compiler gives up vectorising a single long one.
    for j in range(size):
        tanh_cell = two * trace[5, j] - one
        d_cell[j] += d_state[j] * trace[3, j] * (one - tanh_cell * tanh_cell)
    for j in range(size):
        d_gates[0, j] = d_cell[j] * (two * trace[2, j] - one) * trace[0, j] * (one - trace[0, j])
    for j in range(size):
        d_gates[1, j] = d_cell[j] * trace[4, j] * trace[1, j] * (one - trace[1, j])
    for j in range(size):
        d_gates[2, j] = d_cell[j] * trace[0, j] * float32(4) * trace[2, j] * (one - trace[2, j])
    for j in range(size):
        d_gates[3, j] = d_state[j] * (two * trace[5, j] - one) * trace[3, j] * (one - trace[3, j])
    for j in range(size):
        d_cell[j] *= trace[1, j]


@kernel
def backward(
    inputs: ndarray,  # (positions, input size)
    weight_ih: ndarray,
    weight_hh: ndarray,
    starts: ndarray,
    lengths: ndarray,
    reverse: bool,
    targets: ndarray,
    d_outputs: ndarray,
    trace: ndarray,
    previous_states: ndarray,
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """The gradients of the inputs, `weight_ih`, `weight_hh` and the bias."""
    size = weight_hh.shape[1]
    column = size if reverse else 0
    panels = pack(weight_hh)
    d_projected = numpy.empty((len(inputs), 4 * size), float32)
    d_bias = numpy.zeros(4 * size, float32)
    d_gates = numpy.empty((_GROUP, 4, size), float32)
    flat_d_gates = d_gates.reshape(_GROUP, 4 * size)
    d_states = numpy.empty((_GROUP, len(panels) * PANEL_WIDTH), float32)
    d_cells = numpy.empty((_GROUP, size), float32)

    for first in range(0, len(starts), _GROUP):
        members, running = min(_GROUP, len(starts) - first), 0
        d_states[:], d_cells[:] = 0, 0
        for step in range(lengths[first] - 1, -1, -1):
            while running < members and lengths[first + running] > step:
                running += 1
            for row in range(running):
                offset = lengths[first + row] - 1 - step if reverse else step
                position = starts[first + row] + offset
                if targets[position] >= 0:
                    d_output = d_outputs[targets[position], column:]
                    for j in range(size):
                        d_states[row, j] += d_output[j]
                _cell_backward(trace[position], d_states[row], d_cells[row], d_gates[row])
                for j in range(4 * size):
                    d_projected[position, j] = flat_d_gates[row, j]
                    d_bias[j] += flat_d_gates[row, j]
            if step:
                multiply(flat_d_gates, running, panels, d_states)
    return (
        numpy.dot(d_projected, weight_ih),
        numpy.dot(d_projected.T, inputs),
        numpy.dot(d_projected.T, previous_states),
        d_bias,
    )
