"""An LSTM in an ONNX graph, over sequences that come end to end with their `lengths`.

ONNX's own LSTM neither multiplies integers with fixed scales nor forgets its state on demand, so a
Scan does the recurrence.
"""

from typing import Any, Optional

import torch

from at_allennlp.training.export.builder import FLOAT, Graph
from at_allennlp.training.export.rounding import Coding, in_bytes


class Grid:
    """The sequences side by side, as (steps, sequences). Each is padded at its end.

    `links` has a number for the gap before each item, and for the end: the state crosses a 1, and
    is forgotten at a 0. Without it, the state runs through the whole of each sequence.
    """

    def __init__(self, graph: Graph, lengths: str, links: Optional[str] = None) -> None:
        self.width = graph("Shape", lengths)
        last = graph("Sub", lengths, 1)
        starts = graph("CumSum", lengths, 0, exclusive=1)
        longest = graph("ReduceMax", lengths, keepdims=0)
        steps = graph("Unsqueeze", graph("Range", 0, longest, 1), [1])
        is_real = graph("Less", steps, lengths)
        self.positions = graph("Add", starts, graph("Min", steps, last))

        # For each direction, the share of the state that outlives each step.
        shares = [None, graph("Cast", is_real, to=FLOAT)]
        if links is not None:
            gaps = (graph("Min", graph("Add", steps, ahead), lengths) for ahead in (1, 0))
            shares = [graph("Gather", links, graph("Add", starts, gap)) for gap in gaps]
        self.carried = [share and graph("Unsqueeze", share, [2]) for share in shares]

        def cells_at(step: Any) -> str:
            return graph("Add", graph("Mul", step, self.width), sequences)

        def by_sequence(values: str) -> str:
            return graph("Reshape", graph("Transpose", values), [-1])

        sequences = graph("Range", 0, graph("Size", lengths), 1)
        # For each direction, cells of the flattened grid: every item's, and where it ends.
        self.every = [graph("Compress", by_sequence(cells_at(steps)), by_sequence(is_real))] * 2
        self.final = [cells_at(last), sequences]


class Recurrence:
    """An LSTM. Given the `limits` of its inputs' columns, it works on bytes.

    `inputs` and `outputs` say how it holds those.
    """

    def __init__(self, lstm: torch.nn.LSTM, limits: Optional[torch.Tensor] = None) -> None:
        self._lstm, self._directions = lstm, 2 if lstm.bidirectional else 1
        self.inputs = self._state = Coding()
        if limits is not None:
            self.inputs, self._state = in_bytes(limits, lstm.hidden_size)
        self.outputs = self._state.beside(self._state) if lstm.bidirectional else self._state

    def states(self, graph: Graph, grid: Grid, inputs: str, cells: list[str]) -> str:
        """From (steps, sequences, size) to the last layer's states at some of the grid's cells."""
        below = [inputs]
        for layer in range(self._lstm.num_layers):
            below = [self._scan(graph, grid, below, layer, way) for way in range(self._directions)]
        flat = (graph("Reshape", half, [-1, self._lstm.hidden_size]) for half in below)
        halves = [graph("Gather", half, own) for half, own in zip(flat, cells)]
        return graph("Concat", *halves, axis=1)

    def _scan(self, graph: Graph, grid: Grid, below: list[str], layer: int, direction: int) -> str:
        """One direction's states, (steps, sequences, size)."""
        size, step = self._lstm.hidden_size, graph.inner()
        state, cell, share, *parts = step.new_names(3 + len(below))
        gates = self._gates(step, step("Concat", *parts, state, axis=1), layer, direction)
        write, forget, candidate, read = step.several(4, "Split", gates, axis=1)
        kept = step("Mul", step("Sigmoid", forget), cell)
        new_cell = step("Add", kept, step("Mul", step("Sigmoid", write), step("Tanh", candidate)))
        exact = step("Mul", step("Sigmoid", read), step("Tanh", new_cell))
        output = self._state.encoded(step, exact)

        floats: Any = FLOAT, ["sequences", size]
        states: Any = self._state.kind, ["sequences", size]
        slices: dict[str, Any] = {part: (self._state.kind, ["sequences", part]) for part in parts}
        scanned = list(below)
        if carried := grid.carried[direction]:
            scanned.append(carried)
            slices[share] = FLOAT, ["sequences", 1]
            new_cell = step("Mul", new_cell, share)
            new_state = self._state.encoded(step, step("Mul", exact, share))
        else:
            new_state = step("Identity", output)  # One value cannot be two outputs.
        body = step.finished(
            {state: states, cell: floats, **slices},
            {new_state: states, new_cell: floats, output: states},
        )
        zeros = graph("ConstantOfShape", graph("Concat", grid.width, [size], axis=0))
        *_, found = graph.several(
            3,
            "Scan",
            self._state.encoded(graph, zeros),
            zeros,
            *scanned,
            body=body,
            num_scan_inputs=len(scanned),
            scan_input_directions=[direction] * len(scanned),
            scan_output_directions=[direction],
        )
        return found

    def _gates(self, step: Graph, inputs_and_state: str, layer: int, direction: int) -> str:
        groups: Any = self._lstm.all_weights
        weight, recurrent, *biases = groups[self._directions * layer + direction]
        coding = (self.outputs if layer else self.inputs).beside(self._state)
        both = torch.hstack([weight, recurrent])
        return coding.linear(step, inputs_and_state, both, sum(biases, weight.new_zeros(len(both))))
