"""The tagger's layers as ONNX graphs, over sequences that come end to end with their `lengths`.

ONNX Runtime's own LSTM in integers takes its scales from the batch, so a Scan does the recurrence.
"""

from collections.abc import Callable, Sequence
from typing import Any, Optional

import numpy
import torch
from torch import Tensor

from at_allennlp.modules.onnx_graph import (
    BYTE,
    FLOAT,
    INTEGER,
    RUNTIMES_OWN,
    ZERO,
    Coding,
    Graph,
    Shapes,
    as_array,
)

# A gate's weights share one step, which the widest columns set. A far narrower column would have
# its weights rounded coarsely, so it gives up some of its own precision instead.
_NARROWEST_SHARE = 0.4

_Gates = Callable[[Graph, str, str], str]  # in a step, from the rows that it reads and the state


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
            self.inputs, self.outputs = Coding(limits.clip(min=narrowest)), Coding(narrowest)

    def states(
        self, graph: Graph, table: str, rows: Optional[str] = None, final: bool = False
    ) -> str:
        """Each item's state, or each sequence's `final` one. Item `i` reads `table[rows[i]]`.

        Without `rows` it reads `table[i]`, which must be held as the states are.
        """
        grid = _Grid(graph, "lengths")
        weights: Any = iter(self._lstm.all_weights)
        for layer in range(1, self._lstm.num_layers + 1):
            are_final = final and layer == self._lstm.num_layers
            directions = []
            for direction in range(2 if self._lstm.bidirectional else 1):
                read = grid.items(direction)
                if rows is None:
                    gates = self._gates(table, *next(weights))
                else:
                    gates = self._gates_by_row(graph, table, *next(weights))
                    read = graph("Gather", rows, read)
                states = self._scan(graph, gates, read, grid.width)
                cells = grid.final_cells() if are_final else grid.cells(direction)
                directions.append(graph("Gather", states, cells))
            table, rows = graph("Concat", *directions, axis=1), None
        return table

    def _gates(self, table: str, direct: Tensor, recurrent: Tensor, *biases: Tensor) -> _Gates:
        """One product a step, of the inputs beside the state."""

        def gates(step: Graph, rows: str, state: str) -> str:
            both = step("Concat", step("Gather", table, rows), state, axis=1)
            return self.outputs.linear(step, both, torch.hstack([direct, recurrent]), *_sum(biases))

        return gates

    def _gates_by_row(
        self, graph: Graph, table: str, direct: Tensor, recurrent: Tensor, *biases: Tensor
    ) -> _Gates:
        """Most rows are read several times, so their sums are worked out beforehand."""
        if self.inputs.limits is None:
            return self._gates(table, direct, recurrent, *biases)
        widths = direct.size(1), recurrent.size(1)
        limits = numpy.concatenate([self.inputs.limits, numpy.full(widths[1], self.outputs.limits)])
        integers, steps = Coding(limits).rounded(torch.hstack([direct, recurrent]))
        bias = (sum(map(as_array, biases)) / steps).round().astype(numpy.int32)
        sums = graph("Add", graph("MatMulInteger", table, integers[: widths[0]], ZERO), bias)

        def gates(step: Graph, rows: str, state: str) -> str:
            weights = integers[widths[0] :], steps, numpy.zeros(len(steps), numpy.int8)
            operands = state, numpy.float32(1), ZERO, *weights, step("Gather", sums, rows)
            return step("QGemm", *operands, domain=RUNTIMES_OWN)

        return gates

    def _scan(self, graph: Graph, gates: _Gates, read: str, width: str) -> str:
        """The state at each cell of the flattened grid. `read` has each cell's row of the table."""
        size, step = self._lstm.hidden_size, graph.inner()
        state, cell, rows = step.new_names(3)
        write, forget, candidate, show = step.several(4, "Split", gates(step, rows, state), axis=1)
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


def _sum(biases: tuple[Tensor, ...]) -> list[Tensor]:
    """torch's LSTM has two biases or none."""
    return [biases[0] + biases[1]] if biases else []


def words_graph(
    has_vectors: bool, characters: Optional[tuple[torch.Tensor, torch.nn.LSTM]], coding: Coding
) -> bytes:
    """From words' vectors and characters to their rows. `characters` is a table and an LSTM."""
    graph = Graph()
    inputs: dict[str, Any] = {"vectors": (FLOAT, ["words", "size"])} if has_vectors else {}
    parts = list(inputs)
    if characters is not None:
        vectors, lstm = characters
        reader = Recurrence(lstm, as_array(vectors.abs().amax(0)) if coding.kind == BYTE else None)
        table = reader.inputs.encoded(graph, graph.constant(vectors))
        states = reader.states(graph, table, "characters", final=True)
        parts.append(reader.outputs.decoded(graph, states))
        inputs |= {"characters": (INTEGER, ["characters"]), "lengths": (INTEGER, ["words"])}
    if not parts:  # The model reads contextual states alone.
        parts = [graph("ConstantOfShape", graph("Concat", graph("Shape", "lengths"), [0], axis=0))]
        inputs = {"lengths": (INTEGER, ["words"])}
    rows = coding.encoded(graph, graph("Concat", *parts, axis=1))
    return graph.serialized(inputs, rows, coding.kind)


def sentences_graph(encoder: Optional[Recurrence]) -> bytes:
    """From a table of the distinct words' rows to the state of each word in its sentence."""
    graph, kind = Graph(), encoder.inputs.kind if encoder else FLOAT
    states = encoder.states(graph, "table", "rows") if encoder else graph("Gather", "table", "rows")
    inputs: Shapes = {
        "table": (kind, ["distinct_words", "size"]),
        "rows": (INTEGER, ["words"]),
        "lengths": (INTEGER, ["sentences"]),
    }
    return graph.serialized(inputs, states, kind)


def head_graph(
    coding: Coding, layers: Sequence[tuple[torch.Tensor, torch.Tensor]], rectified: bool
) -> bytes:
    """From states through linear layers, each a weight and a bias, with or without ReLU between."""
    graph = Graph()
    values = coding.linear(graph, "states", *layers[0])
    for weight, bias in layers[1:]:
        values = graph.linear(graph("Relu", values) if rectified else values, weight, bias)
    return graph.serialized({"states": (coding.kind, ["words", "size"])}, values)


def splitter_graph(table: torch.Tensor, lstm: torch.nn.LSTM, projection: torch.nn.Linear) -> bytes:
    """From the rows of each character's features to its scores. The table is kept in 16 bits."""
    graph = Graph()
    vectors = graph("Cast", table.half(), to=FLOAT)
    summed = graph("ReduceSum", graph("Gather", vectors, "rows"), [1], keepdims=0)
    states = Recurrence(lstm).states(graph, summed)
    inputs: Shapes = {
        "rows": (INTEGER, ["characters", "features"]),
        "lengths": (INTEGER, ["windows"]),
    }
    return graph.serialized(inputs, graph.linear(states, projection.weight, projection.bias))
