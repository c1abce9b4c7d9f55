"""An LSTM in an ONNX graph, over sequences that come end to end with their `lengths`.

ONNX Runtime's own LSTM in integers takes its scales from the batch, so a Scan does the recurrence.
"""

from typing import Any, Optional

import numpy
import torch

from at_allennlp.modules.onnx_graph import FLOAT, INTEGER, Coding, Graph

# A gate's weights share one step, which the widest columns set. A far narrower column would have
# its weights rounded coarsely, so it gives up some of its own precision instead.
_NARROWEST_SHARE = 0.4


class _Grid:
    """The sequences side by side, as (steps, sequences), each padded after its last step."""

    def __init__(self, graph: Graph, lengths: str) -> None:
        self._graph, self.width = graph, graph("Shape", lengths)
        self._starts = graph("CumSum", lengths, 0, exclusive=1)
        self._sequences = graph("Range", 0, graph("Size", lengths), 1)
        self._last = graph("Sub", lengths, 1)
        longest = graph("ReduceMax", lengths, keepdims=0)
        self._steps = graph("Unsqueeze", graph("Range", 0, longest, 1), [1])
        forward = graph("Min", self._steps, self._last)  # Padding repeats the last step.
        # By direction: the item that each step reads, and so too the step that reads each item.
        self._offsets = forward, graph("Sub", self._last, forward)

    def items(self, direction: int) -> str:
        """The item that each cell reads."""
        return self._graph("Add", self._starts, self._offsets[direction])

    def cells(self, direction: int) -> str:
        """Each item's cell in the flattened grid."""
        graph = self._graph
        parts = self._at(self._offsets[direction]), graph("LessOrEqual", self._steps, self._last)
        return graph("Compress", *(graph("Reshape", graph("Transpose", p), [-1]) for p in parts))

    def final_cells(self) -> str:
        return self._at(self._last)

    def _at(self, steps: str) -> str:
        return self._graph("Add", self._graph("Mul", steps, self.width), self._sequences)


class Recurrence:
    """An LSTM. Given the `limits` of its inputs' columns, it works on bytes.

    `inputs` and `outputs` say how it holds those.
    """

    def __init__(self, lstm: torch.nn.LSTM, limits: Optional[numpy.ndarray] = None) -> None:
        self._lstm = lstm
        self.inputs = self.outputs = Coding()
        if limits is not None:
            narrowest = max(_NARROWEST_SHARE * float(numpy.median(limits)), 1.0)
            self.inputs, self.outputs = Coding(limits.clip(min=narrowest)), Coding(1.0)

    def states(
        self, graph: Graph, table: str, rows: Optional[str] = None, final: bool = False
    ) -> str:
        """Each item's state, or each sequence's `final` one. Item `i` reads `table[rows[i]]`."""
        grid, coding = _Grid(graph, "lengths"), self.inputs
        weights: Any = iter(self._lstm.all_weights)
        for layer in range(1, self._lstm.num_layers + 1):
            are_final = final and layer == self._lstm.num_layers
            directions = []
            for direction in range(2 if self._lstm.bidirectional else 1):
                direct, recurrent, *biases = next(weights)
                sums = coding.linear(graph, table, direct, sum(biases, 0 * direct[:, 0]))
                items = grid.items(direction)
                read = graph("Gather", rows, items) if rows else items
                states = self._scan(graph, sums, read, recurrent, grid.width)
                cells = grid.final_cells() if are_final else grid.cells(direction)
                directions.append(graph("Gather", states, cells))
            table, rows, coding = graph("Concat", *directions, axis=1), None, self.outputs
        return table

    def _scan(self, graph: Graph, sums: str, read: str, recurrent: torch.Tensor, width: str) -> str:
        """The state at each cell of the flattened grid. `read` has each cell's row of `sums`."""
        size, step = self._lstm.hidden_size, graph.inner()
        state, cell, rows = step.new_names(3)
        gates = step("Add", step("Gather", sums, rows), self.outputs.linear(step, state, recurrent))
        write, forget, candidate, show = step.several(4, "Split", gates, axis=1)
        old = step("Mul", step("Sigmoid", forget), cell)
        new_cell = step("Add", old, step("Mul", step("Sigmoid", write), step("Tanh", candidate)))
        exact = step("Mul", step("Sigmoid", show), step("Tanh", new_cell))
        new_state = self.outputs.encoded(step, exact)
        output = step("Identity", new_state)  # One value cannot be two outputs.

        floats: Any = FLOAT, ["sequences", size]
        coded: Any = self.outputs.kind, ["sequences", size]
        body = step.finished(
            {state: coded, cell: floats, rows: (INTEGER, ["sequences"])},
            {new_state: coded, new_cell: floats, output: coded},
        )
        zeros = graph("ConstantOfShape", graph("Concat", width, [size], axis=0))
        start = self.outputs.encoded(graph, zeros), zeros
        *_, states = graph.several(3, "Scan", *start, read, body=body, num_scan_inputs=1)
        return graph("Reshape", states, [-1, size])
