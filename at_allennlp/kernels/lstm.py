"""One direction of one LSTM layer, over sequences laid end to end.

Weights are torch's. Sequences are given longest first, by `starts` and `lengths`, so those still
running at any step are the first few of a group.
"""

import numpy
from numpy import float32, ndarray

from at_allennlp.kernels import cell
from at_allennlp.kernels.compiler import inner_kernel, kernel
from at_allennlp.kernels.jobs import NO_BOARD, Board, handing_over, sharing, take
from at_allennlp.kernels.panels import (
    FLOAT32,
    add_transposed_product,
    aligned,
    copy_row,
    left_operand,
    multiply,
    multiply_shared,
    pack,
    pack_transposed,
    rows_as_operand,
)

# Sequences advanced together: two whole tiles, and few enough that the cores can share a batch.
_GROUP = 12

Walk = tuple[ndarray, ndarray, bool, ndarray]  # `starts`, `lengths`, `reverse` and `targets`
# For each position: the gates, what `cell.advance` kept, and room for the gates' gradient.
Trace = tuple[ndarray, ndarray, ndarray]


@kernel
def _matrix(rows: int, columns: int) -> ndarray:
    return aligned(rows * columns, numpy.empty(0, float32)).reshape(rows, columns)


@inner_kernel
def _locate(starts: ndarray, lengths: ndarray, step: int, reverse: bool, out: ndarray) -> int:
    """Count the sequences of a group that reach this step, and write their positions there."""
    running = 0
    while running < min(_GROUP, len(starts)) and lengths[running] > step:
        out[running] = starts[running] + (lengths[running] - 1 - step if reverse else step)
        running += 1
    return running


@inner_kernel
def _step_forward(
    positions: ndarray,
    sources: ndarray,
    projected: ndarray,
    bias: ndarray,
    group: tuple[ndarray, ndarray, ndarray],
    kept: ndarray,
    previous_states: ndarray,
    targets: ndarray,
    outputs: ndarray,
    column: int,
) -> None:
    sums, cells, states = group
    remember = len(previous_states) > 0
    for row, position in enumerate(positions):
        gates = projected[position] if remember else sums[row]
        cell.open_gates(sums[row], projected[sources[position]], bias, gates)
    for row, position in enumerate(positions):
        gates = projected[position] if remember else sums[row]
        if remember:
            copy_row(states[row], previous_states[position], cells.shape[1])
        # What nobody wants goes to the last row of `sums`, which is spare.
        output = outputs[targets[position]][column:] if targets[position] >= 0 else sums[_GROUP]
        own = kept[position] if remember else sums[_GROUP]
        cell.advance(gates, cells[row], own, states[row], output)


@kernel
def _groups_forward(
    taken: ndarray,
    walk: Walk,
    sources: ndarray,
    projected: ndarray,
    panels: ndarray,
    bias: ndarray,
    kept: ndarray,
    previous_states: ndarray,
    outputs: ndarray,
) -> None:
    starts, lengths, reverse, targets = walk
    size, room = len(bias) // 4, numpy.empty(_GROUP, numpy.int64)
    sums, cells = _matrix(_GROUP + 1, 4 * size), _matrix(_GROUP, size)
    states = left_operand(_GROUP, size, panels.reshape(-1))
    for first in range(0, len(starts), _GROUP):
        if not take(taken, first // _GROUP):
            continue
        sums.fill(0)
        cells.fill(0)
        states.fill(0)
        for step in range(lengths[first]):
            positions = room[: _locate(starts[first:], lengths[first:], step, reverse, room)]
            if step:
                multiply(states, len(positions), panels, sums)
            _step_forward(
                positions,
                sources,
                projected,
                bias,
                (sums, cells, states),
                kept,
                previous_states,
                targets,
                outputs,
                size if reverse else 0,
            )


_share_groups_forward = sharing(_groups_forward)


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
    precision: ndarray = FLOAT32,
    board: Board = NO_BOARD,
) -> tuple[Trace, ndarray]:
    """Fill this direction's half of `outputs`; with `remember`, return what `backward` needs."""
    size = weight_hh.shape[1]
    if remember:  # Each position needs a row of its own, which its gates then take over.
        rows, sources = sources, numpy.arange(len(sources))
    else:
        rows = numpy.arange(len(inputs))
    projected = _matrix(len(rows), 4 * size)
    operand = rows_as_operand(inputs, rows, precision)
    multiply_shared(board, operand, pack_transposed(weight_ih, precision), projected)

    remembered = len(sources) if remember else 0
    kept, previous_states = _matrix(remembered, 2 * size), left_operand(remembered, size, precision)
    walk, panels = (starts, lengths, reverse, targets), pack_transposed(weight_hh, precision)
    arguments = walk, sources, projected, panels, bias, kept, previous_states, outputs
    _share_groups_forward(board, arguments)
    d_gates = left_operand(remembered, 4 * size, precision)
    return (projected if remember else kept, kept, d_gates), previous_states


@inner_kernel
def _step_backward(
    positions: ndarray,
    trace: Trace,
    targets: ndarray,
    d_outputs: ndarray,
    column: int,
    group: tuple[ndarray, ndarray, ndarray],
    d_bias: ndarray,
) -> None:
    gates, kept, d_gates = trace
    d_sums, d_cells, d_states = group
    for row, position in enumerate(positions):
        # The last row of `d_states` is spare, and stays 0.
        target = targets[position]
        d_output = d_outputs[target][column:] if target >= 0 else d_states[_GROUP]
        cell.retreat(
            gates[position],
            kept[position],
            d_output,
            d_states[row],
            d_cells[row],
            d_sums[row],
            d_bias,
        )
    for row, position in enumerate(positions):
        copy_row(d_sums[row], d_gates[position], len(d_bias))


@kernel
def _groups_backward(
    taken: ndarray, walk: Walk, panels: ndarray, trace: Trace, d_outputs: ndarray, d_biases: ndarray
) -> None:
    starts, lengths, reverse, targets = walk
    size, room = d_biases.shape[1] // 4, numpy.empty(_GROUP, numpy.int64)
    d_sums = left_operand(_GROUP, 4 * size, panels.reshape(-1))
    d_cells, d_states = _matrix(_GROUP, size), _matrix(_GROUP + 1, size)
    column, group = size if reverse else 0, (d_sums, d_cells, d_states)
    for part in range(len(d_biases)):
        if not take(taken, part):
            continue
        first = _GROUP * part
        d_cells.fill(0)
        d_states.fill(0)
        for step in range(lengths[first] - 1, -1, -1):
            positions = room[: _locate(starts[first:], lengths[first:], step, reverse, room)]
            _step_backward(positions, trace, targets, d_outputs, column, group, d_biases[part])
            if step:
                multiply(d_sums, len(positions), panels, d_states)


_share_groups_backward = sharing(_groups_backward)


@kernel
def add_weight_gradients(
    board: Board,
    inputs: ndarray,
    d_gates: ndarray,
    previous_states: ndarray,
    d_ih: ndarray,
    d_hh: ndarray,
) -> None:
    """After `backward`, which leaves `d_gates` in the trace."""
    add_transposed_product(d_gates, inputs, previous_states, d_ih, d_hh, board)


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
    trace: Trace,
    previous_states: ndarray,
    with_matrices: bool = True,
    board: Board = NO_BOARD,
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """The gradients of the inputs, `weight_ih`, `weight_hh` and the bias.

    Without `with_matrices` the middle two are empty, and left to `add_weight_gradients`.
    """
    size, d_gates = weight_hh.shape[1], trace[2]
    walk, precision = (starts, lengths, reverse, targets), d_gates.reshape(-1)
    # A row for each group, so that the sum is the same whichever core took it.
    d_biases = numpy.zeros((-(-len(starts) // _GROUP), 4 * size), float32)
    _share_groups_backward(board, (walk, pack(weight_hh, precision), trace, d_outputs, d_biases))
    d_bias = numpy.zeros(4 * size, float32)
    for group in range(len(d_biases)):
        for gate in range(4 * size):
            d_bias[gate] += d_biases[group, gate]

    d_inputs = _matrix(len(inputs), inputs.shape[1])
    multiply_shared(board, d_gates, pack(weight_ih, precision), d_inputs)
    rows = 4 * size if with_matrices else 0
    d_ih, d_hh = numpy.zeros((rows, inputs.shape[1]), float32), numpy.zeros((rows, size), float32)
    if with_matrices:
        add_weight_gradients(board, inputs, d_gates, previous_states, d_ih, d_hh)
    return d_inputs, d_ih, d_hh, d_bias


_forward_call = handing_over(forward)
_backward_call = handing_over(backward)
_weight_gradients_call = handing_over(add_weight_gradients)


@kernel
def describe_forward(slot: ndarray, arguments: tuple) -> None:
    _forward_call(slot, arguments)


@kernel
def describe_backward(slot: ndarray, arguments: tuple) -> None:
    _backward_call(slot, arguments)


@kernel
def describe_weight_gradients(slot: ndarray, arguments: tuple) -> None:
    _weight_gradients_call(slot, arguments)
