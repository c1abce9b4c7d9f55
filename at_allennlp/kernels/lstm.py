"""One direction of one LSTM layer, over sequences laid end to end.

Weights are torch's: the gates are input, forget, candidate, output. Sequences are given longest
first, by `starts` and `lengths`, so those still running at any step are the first few of a group.

Each step appends a block to the trace: the planes below, each (running sequences, size). The
arithmetic on them is then a few long loops, which vectorise well whatever the size.
"""

import numpy
from numpy import float32, ndarray

from at_allennlp.kernels.compiler import inner_kernel, kernel
from at_allennlp.kernels.panels import PANEL_WIDTH, multiply, pack

# Sequences advanced together: few enough that their states stay in cache beside the weights.
_GROUP = 24
# Four gates, the previous cell, and the new cell squashed. tanh(x) is 2 logistic(2x) - 1, and the
# candidate and the new cell are kept as that logistic, so that one loop squashes all four gates.
_PLANES = 6
_ONE, _TWO = float32(1), float32(2)


@inner_kernel
def _squash(values: ndarray) -> None:
    """The logistic function, in place, in a form that vectorises."""
    for i in range(len(values)):
        x = -values[i]
        x = float32(-60) if x < float32(-60) else x
        x = float32(60) if x > float32(60) else x
        # exp(x) = 2^n exp(r), with |r| <= log(2) / 2 and a Taylor series for exp(r).
        n = numpy.floor(x * float32(1.4426950408889634) + float32(0.5))
        r = x - n * float32(0.6931471805599453)
        series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
        series = _ONE + r * (float32(0.5) + r * (float32(1 / 6) + r * series))
        power = numpy.int32(numpy.int32(n + float32(127)) << 23).view(float32)
        values[i] = _ONE / (_ONE + power * (_ONE + r * series))


@inner_kernel
def _copy(source: ndarray, target: ndarray, count: int) -> None:
    # Slice assignment checks for overlap and broadcasting, which costs more than these short rows.
    for j in range(count):
        target[j] = source[j]


@inner_kernel
def _add(source: ndarray, target: ndarray, count: int) -> None:
    for j in range(count):
        target[j] += source[j]


@inner_kernel
def _planes(block: ndarray, count: int) -> tuple[ndarray, ...]:
    return (
        block[:count],
        block[count : 2 * count],
        block[2 * count : 3 * count],
        block[3 * count : 4 * count],
        block[4 * count : 5 * count],
        block[5 * count : 6 * count],
    )


@inner_kernel
def _cell_forward(block: ndarray, count: int, cells: ndarray, states: ndarray) -> None:
    write, forget, candidate, read, previous, squashed = _planes(block, count)
    for j in range(count):
        candidate[j] *= _TWO
    _squash(block[: 4 * count])
    _copy(cells, previous, count)
    for j in range(count):
        cells[j] = forget[j] * cells[j] + write[j] * (_TWO * candidate[j] - _ONE)
    for j in range(count):
        squashed[j] = _TWO * cells[j]
    _squash(squashed)
    for j in range(count):
        states[j] = read[j] * (_TWO * squashed[j] - _ONE)


@inner_kernel
def _cell_backward(
    block: ndarray, count: int, d_states: ndarray, d_cells: ndarray, d_gates: ndarray
) -> None:
    """Fill the four planes of `d_gates`, and carry `d_cells` back a step."""
    write, forget, candidate, read, previous, squashed = _planes(block, count)
    d_write, d_forget, d_candidate, d_read, _, _ = _planes(d_gates, count)
    # One output to a loop: the compiler gives up vectorising a single long one.
    for j in range(count):
        d_cells[j] += d_states[j] * read[j] * float32(4) * squashed[j] * (_ONE - squashed[j])
    for j in range(count):
        d_write[j] = d_cells[j] * (_TWO * candidate[j] - _ONE) * write[j] * (_ONE - write[j])
    for j in range(count):
        d_forget[j] = d_cells[j] * previous[j] * forget[j] * (_ONE - forget[j])
    for j in range(count):
        d_candidate[j] = d_cells[j] * write[j] * float32(4) * candidate[j] * (_ONE - candidate[j])
    for j in range(count):
        d_read[j] = d_states[j] * (_TWO * squashed[j] - _ONE) * read[j] * (_ONE - read[j])
    for j in range(count):
        d_cells[j] *= forget[j]


@inner_kernel
def _gather_gates(
    sums: ndarray, projected: ndarray, bias: ndarray, block: ndarray, row: int, running: int
) -> None:
    size = len(bias) // 4
    for j in range(4 * size):
        sums[j] += projected[j] + bias[j]
    for gate in range(4):
        _copy(sums[gate * size :], block[(gate * running + row) * size :], size)


@inner_kernel
def _scatter_gates(
    d_gates: ndarray, row: int, running: int, d_sums: ndarray, d_projected: ndarray, d_bias: ndarray
) -> None:
    size = len(d_bias) // 4
    for gate in range(4):
        _copy(d_gates[(gate * running + row) * size :], d_sums[gate * size :], size)
    _copy(d_sums, d_projected, 4 * size)
    _add(d_sums, d_bias, 4 * size)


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
    trace = numpy.empty((len(sources) if remember else _GROUP) * _PLANES * size, float32)
    previous_states = numpy.empty((len(sources) if remember else 0, size), float32)
    sums = numpy.empty((_GROUP, len(panels) * PANEL_WIDTH), float32)
    cells, states = numpy.empty(_GROUP * size, float32), numpy.empty((_GROUP, size), float32)
    flat_states, positions, used = states.reshape(-1), numpy.empty(_GROUP, numpy.int64), 0

    for first in range(0, len(starts), _GROUP):
        running = min(_GROUP, len(starts) - first)
        sums[:], states[:], cells[:] = 0, 0, 0
        for step in range(lengths[first]):
            while lengths[first + running - 1] <= step:
                running -= 1
            if step:
                multiply(states, running, panels, sums)
            block = trace[used:]
            for row in range(running):
                offset = lengths[first + row] - 1 - step if reverse else step
                position = positions[row] = starts[first + row] + offset
                _gather_gates(sums[row], projected[sources[position]], bias, block, row, running)
                if remember:
                    _copy(states[row], previous_states[position], size)
            _cell_forward(block, running * size, cells, flat_states)
            for row in range(running):
                if targets[positions[row]] >= 0:
                    _copy(states[row], outputs[targets[positions[row]], column:], size)
            used += _PLANES * running * size if remember else 0
    return trace, previous_states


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
    d_bias, d_sums = numpy.zeros(4 * size, float32), numpy.empty((_GROUP, 4 * size), float32)
    d_gates = numpy.empty(4 * _GROUP * size, float32)
    d_next = numpy.empty((_GROUP, len(panels) * PANEL_WIDTH), float32)
    d_states, d_cells = numpy.empty(_GROUP * size, float32), numpy.empty(_GROUP * size, float32)
    positions, used = numpy.empty(_GROUP, numpy.int64), len(trace)

    for first in range((len(starts) - 1) // _GROUP * _GROUP, -1, -_GROUP):
        members, running = min(_GROUP, len(starts) - first), 0
        d_next[:], d_cells[:] = 0, 0
        for step in range(lengths[first] - 1, -1, -1):
            while running < members and lengths[first + running] > step:
                running += 1
            for row in range(running):
                offset = lengths[first + row] - 1 - step if reverse else step
                position = positions[row] = starts[first + row] + offset
                _copy(d_next[row], d_states[row * size :], size)
                if targets[position] >= 0:
                    _add(d_outputs[targets[position], column:], d_states[row * size :], size)
            used -= _PLANES * running * size
            _cell_backward(trace[used:], running * size, d_states, d_cells, d_gates)
            for row in range(running):
                _scatter_gates(
                    d_gates, row, running, d_sums[row], d_projected[positions[row]], d_bias
                )
            if step:
                multiply(d_sums, running, panels, d_next)
    return (
        numpy.dot(d_projected, weight_ih),
        numpy.dot(d_projected.T, inputs),
        numpy.dot(d_projected.T, previous_states),
        d_bias,
    )
