"""An LSTM in an ONNX graph, over sequences that come end to end with their `lengths`.

ONNX's own LSTM would multiply every occurrence of a word by the first layer's input weights. Here
that is done once for each distinct word, and a Scan does the recurrence.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Optional

import torch

from at_allennlp.training.export import rounding
from at_allennlp.training.export.builder import BYTE, FLOAT, INTEGER, Graph

_FEWEST_ROUNDED_STATES = 100  # With fewer, integers save little.


def is_rounded(lstm: Optional[torch.nn.LSTM]) -> bool:
    return lstm is not None and lstm.hidden_size >= _FEWEST_ROUNDED_STATES


class _Schedule:
    """Which position each step of a Scan reads, and where each position's state comes out.

    Both directions are padded at their end, so that no padding reaches a real state.
    """

    def __init__(self, graph: Graph, lengths: str) -> None:
        count = graph("Size", lengths)
        last = graph("Sub", lengths, 1)
        starts = graph("CumSum", lengths, 0, exclusive=1)
        longest = graph("ReduceMax", lengths, keepdims=0)
        steps = graph("Unsqueeze", graph("Range", 0, longest, 1), [1])
        sequences = graph("Range", 0, count, 1)
        # (steps, sequences): an item's place in its sequence, for each direction
        onward = graph("Min", steps, last)
        offsets = [onward, graph("Sub", last, onward)]
        self.reads = [graph("Add", starts, each) for each in offsets]

        def row_of(step: str) -> str:
            return graph("Add", graph("Mul", step, count), sequences)

        def by_sequence(values: str) -> str:
            return graph("Reshape", graph("Transpose", values), [-1])

        is_real = by_sequence(graph("Less", steps, lengths))
        self.states = [graph("Compress", by_sequence(row_of(each)), is_real) for each in offsets]
        self.final_states = [row_of(last)] * 2


class _Weights(NamedTuple):
    """Of one direction of one layer."""

    inputs: torch.Tensor
    recurrent: torch.Tensor
    bias: torch.Tensor


def _weights(lstm: torch.nn.LSTM, layer: int) -> list[_Weights]:
    directions = 2 if lstm.bidirectional else 1
    groups: Any = lstm.all_weights[directions * layer : directions * (layer + 1)]
    return [
        _Weights(inputs, recurrent, sum(biases, inputs.new_zeros(len(inputs))))
        for inputs, recurrent, *biases in groups
    ]


def in_floats(graph: Graph, lstm: Optional[torch.nn.LSTM], states: str) -> str:
    """A rounded LSTM gives its states as bytes."""
    return rounding.unrounded(graph, states) if is_rounded(lstm) else states


def gate_inputs(
    graph: Graph, lstm: torch.nn.LSTM, rows: str, are_rounded: bool = False
) -> list[str]:
    """For each direction, what each row adds to the first layer's gates."""
    if are_rounded:
        return [rounding.linear_of_rounded_rows(graph, rows, w.inputs) for w in _weights(lstm, 0)]
    if is_rounded(lstm):  # Its own product adds the bias at no cost.
        return [graph.linear(rows, each.inputs) for each in _weights(lstm, 0)]
    return [graph.linear(rows, each.inputs, each.bias) for each in _weights(lstm, 0)]


def _gates(
    step: Graph, lstm: torch.nn.LSTM, layer: int, direction: int, inputs: str, state: str
) -> str:
    """`inputs` are gate inputs for the first layer, and the states of the one below for others."""
    weight, recurrent, bias = _weights(lstm, layer)[direction]
    if layer:
        linear = rounding.linear_of_rounded if is_rounded(lstm) else Graph.linear
        both = step("Concat", inputs, state, axis=1)
        return linear(step, both, torch.hstack([weight, recurrent]), bias)
    if is_rounded(lstm):
        return step("Add", rounding.linear_of_rounded(step, state, recurrent, bias), inputs)
    return step("Gemm", state, recurrent, inputs, transB=1)


def _scan(
    graph: Graph,
    lstm: torch.nn.LSTM,
    layer: int,
    direction: int,
    table: str,
    reads: str,
    carried: Optional[str],
) -> str:
    """One direction's states, (steps * sequences, size).

    `reads` are rows of `table`. `carried` is 0 at the steps after which all is forgotten, else 1.
    """
    size, step = lstm.hidden_size, graph.inner()
    state, cell, rows, share = step.new_names(4)
    gates = _gates(step, lstm, layer, direction, step("Gather", table, rows), state)
    write, forget, candidate, read = step.several(4, "Split", gates, axis=1)
    kept = step("Mul", step("Sigmoid", forget), cell)
    new_cell = step("Add", kept, step("Mul", step("Sigmoid", write), step("Tanh", candidate)))
    new_state = output = step("Mul", step("Sigmoid", read), step("Tanh", new_cell))

    count = graph("Shape", reads, start=1)
    first_state = zeros = graph("ConstantOfShape", graph("Concat", count, [size], axis=0))
    floats: Any = FLOAT, ["sequences", size]
    slices: dict[str, Any] = {rows: (INTEGER, ["sequences"])}
    states, scanned = floats, [reads]
    if carried is not None:
        scanned.append(carried)
        slices[share] = FLOAT, ["sequences", 1]
        new_cell, new_state = step("Mul", new_cell, share), step("Mul", new_state, share)
    if is_rounded(lstm):
        first_state, states = rounding.rounded(graph, zeros), (BYTE, ["sequences", size])
        new_state, output = rounding.rounded(step, new_state), rounding.rounded(step, output)
    if output == new_state:  # One value cannot be two outputs.
        output = step("Identity", output)
    body = step.finished(
        {state: states, cell: floats, **slices},
        {new_state: states, new_cell: floats, output: states},
    )
    *_, found = graph.several(
        3, "Scan", first_state, zeros, *scanned, body=body, num_scan_inputs=len(scanned)
    )
    return graph("Reshape", found, [-1, size])


def _layers(
    graph: Graph,
    lstm: torch.nn.LSTM,
    tables: Sequence[str],
    rows: str,
    schedule: _Schedule,
    wanted: Sequence[str],
    carried: Sequence[Optional[str]] = (None, None),
) -> str:
    """Position i has the gate inputs `table[rows[i]]`. `wanted` picks the last layer's states."""
    reads = [graph("Gather", rows, positions) for positions in schedule.reads]
    for layer in range(lstm.num_layers):
        picks = wanted if layer == lstm.num_layers - 1 else schedule.states
        halves = []
        for direction, table in enumerate(tables):
            own = table, reads[direction], carried[direction]
            states = _scan(graph, lstm, layer, direction, *own)
            halves.append(graph("Gather", states, picks[direction]))
        joined = graph("Concat", *halves, axis=1)
        tables, reads = [joined] * len(tables), schedule.reads
    return joined


def all_states(graph: Graph, lstm: torch.nn.LSTM, tables: Sequence[str], rows: str) -> str:
    schedule = _Schedule(graph, "lengths")
    return _layers(graph, lstm, tables, rows, schedule, schedule.states)


def final_states(graph: Graph, lstm: torch.nn.LSTM, tables: Sequence[str], rows: str) -> str:
    schedule = _Schedule(graph, "lengths")
    return _layers(graph, lstm, tables, rows, schedule, schedule.final_states)


def states_in_lanes(graph: Graph, lstm: torch.nn.LSTM, tables: Sequence[str], rows: str) -> str:
    """Each sequence is a lane of sentences. `links` is 0 in the gaps between those, else 1."""
    schedule = _Schedule(graph, "lengths")
    links = graph("Unsqueeze", "links", [1])
    gaps_ahead = graph("Add", schedule.reads[0], 1), schedule.reads[1]
    carried = [graph("Gather", links, gaps) for gaps in gaps_ahead]
    return _layers(graph, lstm, tables, rows, schedule, schedule.states, carried)
