"""An LSTM in an ONNX graph, over sequences that come end to end with their `lengths`.

ONNX's own LSTM neither multiplies integers with fixed scales nor forgets its state on demand, so a
Scan does the recurrence.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Optional

import torch

from at_allennlp.export.bottleneck import Narrowing
from at_allennlp.export.builder import FLOAT, INTEGER, Graph
from at_allennlp.export.calibration import Place
from at_allennlp.export.rounding import Coding, TwoPartProduct, in_bytes


class Grid:
    """The sequences side by side, as (steps, sequences). Each is padded at its end.

    `links` has a number for the gap before each item, and for the end: the state crosses a 1, and
    is forgotten at a 0. Without it, the state runs through the whole of each sequence.
    """

    def __init__(self, graph: Graph, lengths: str, links: Optional[str] = None) -> None:
        self._graph, self._lengths, self._links = graph, lengths, links
        self.width = graph("Shape", lengths)
        self._starts = graph("CumSum", lengths, 0, exclusive=1)
        longest = graph("ReduceMax", lengths, keepdims=0)
        self._steps = graph("Unsqueeze", graph("Range", 0, longest, 1), [1])
        self._sequences = graph("Range", 0, graph("Size", lengths), 1)

    # The rest is made on request, since ONNX Runtime would work it out even if nothing read it.

    def positions(self) -> str:
        """Each cell's item. Padding repeats the last."""
        graph = self._graph
        return graph("Add", self._starts, graph("Min", self._steps, graph("Sub", self._lengths, 1)))

    def carried(self, direction: int) -> Optional[str]:
        """The row that each step's state goes on from, where row 0 has zeros. None is its own."""
        graph = self._graph
        if self._links is not None:
            gaps = graph("Min", graph("Add", self._steps, 1 - direction), self._lengths)
            outlives_step = graph("Gather", self._links, graph("Add", self._starts, gaps))
        elif direction:
            outlives_step = graph("Less", self._steps, self._lengths)
        else:
            return None
        # Picking rows is quicker than multiplying them by 1 or 0.
        numbers = graph("Add", self._sequences, 1)
        return graph("Mul", graph("Cast", outlives_step, to=INTEGER), numbers)

    def every(self) -> str:
        """Each item's cell in the flattened grid."""
        graph = self._graph
        parts = self._cells_at(self._steps), graph("Less", self._steps, self._lengths)
        return graph("Compress", *(graph("Reshape", graph("Transpose", p), [-1]) for p in parts))

    def final(self) -> list[str]:
        """For each direction, the cells of the flattened grid where it ends."""
        return [self._cells_at(self._graph("Sub", self._lengths, 1)), self._sequences]

    def _cells_at(self, step: str) -> str:
        return self._graph("Add", self._graph("Mul", step, self.width), self._sequences)


class _Gates(NamedTuple):
    """How one direction of a layer gets its gates."""

    scanned: list[str]  # each (steps, sequences, ...)
    slice_type: tuple[int, list[Any]]  # of a step's slice of each
    of: Callable[[Graph, list[str], str], str]  # from those slices and the state


class _Product(NamedTuple):
    """A matrix times a step's values, as `weight` times their `operand`, plus `offset`."""

    coding: Coding  # of the operand
    weight: torch.Tensor
    offset: torch.Tensor | float
    operand: Callable[[Graph, str], str]


class Recurrence:
    """An LSTM. Given the `limits` of its inputs' columns, it works on bytes.

    `inputs` and `outputs` say how it holds those. Given a `narrowing` too, its matrices go
    through bottlenecks. If there is one at the `entrance`, its table holds that one's middle.
    """

    def __init__(
        self,
        lstm: torch.nn.LSTM,
        limits: Optional[torch.Tensor] = None,
        narrowing: Optional[Narrowing] = None,
    ) -> None:
        self._lstm, self._narrowing = lstm, narrowing
        self.layers, self.directions = lstm.num_layers, 2 if lstm.bidirectional else 1
        self.inputs = self._state = Coding()
        if limits is not None:
            self.inputs, self._state = in_bytes(limits, lstm.hidden_size)
        self.outputs = self._state.beside(self._state) if lstm.bidirectional else self._state
        first = [self._weights(0, direction)[0] for direction in range(self.directions)]
        self.entrance = narrowing.of_entrance(first) if narrowing else None

    def states(self, graph: Graph, grid: Grid, table: str, rows: str, cells: list[str]) -> str:
        """The last layer's states at some of the grid's cells. Each cell reads a row of `table`."""
        ways = range(self.directions)
        below = [self.first_layer(graph, grid, table, rows, way) for way in ways]
        for layer in range(1, self.layers):
            below = [self.later_layer(graph, grid, below, layer, way) for way in ways]
        return graph("Concat", *map(partial(self._at_cells, graph), below, cells), axis=1)

    def first_layer(self, graph: Graph, grid: Grid, table: str, rows: str, direction: int) -> str:
        """One direction's states, (steps, sequences, size)."""
        if self.inputs.kind == FLOAT:
            gates = self._gates([graph("Gather", table, rows)], 0, direction)
        else:
            gates = self._gates_by_row(graph, table, rows, direction)
        return self._scan(graph, grid, gates, direction)

    def later_layer(
        self, graph: Graph, grid: Grid, below: list[str], layer: int, direction: int
    ) -> str:
        """`below` has the states of each direction of the layer before."""
        return self._scan(graph, grid, self._gates(below, layer, direction), direction)

    def _at_cells(self, graph: Graph, states: str, cells: str) -> str:
        return graph("Gather", graph("Reshape", states, [-1, self._lstm.hidden_size]), cells)

    def _scan(self, graph: Graph, grid: Grid, gates: _Gates, direction: int) -> str:
        size, step = self._lstm.hidden_size, graph.inner()
        state, cell, sources, *parts = step.new_names(3 + len(gates.scanned))
        sums = gates.of(step, parts, state)
        write, forget, candidate, read = step.several(4, "Split", sums, axis=1)
        kept = step("Mul", step("Sigmoid", forget), cell)
        new_cell = step("Add", kept, step("Mul", step("Sigmoid", write), step("Tanh", candidate)))
        exact = step("Mul", step("Sigmoid", read), step("Tanh", new_cell))
        output = self._state.encoded(step, exact)

        floats: Any = FLOAT, ["sequences", size]
        states: Any = self._state.kind, ["sequences", size]
        slices: dict[str, Any] = dict.fromkeys(parts, gates.slice_type)
        scanned = list(gates.scanned)
        if carried := grid.carried(direction):
            scanned.append(carried)
            slices[sources] = INTEGER, ["sequences"]
            new_cell, new_state = (
                step("Gather", step("Concat", coding.zeros(size), values, axis=0), sources)
                for coding, values in ((Coding(), new_cell), (self._state, output))
            )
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

    def _gates(self, below: list[str], layer: int, direction: int) -> _Gates:
        direct, recurrent, bias = self._weights(layer, direction)
        coding = (self.outputs if layer else self.inputs).beside(self._state)
        product = self._product(coding, torch.hstack([direct, recurrent]), (layer, direction))

        def of(step: Graph, parts: list[str], state: str) -> str:
            values = product.operand(step, step("Concat", *parts, state, axis=1))
            return product.coding.linear(step, values, product.weight, bias + product.offset)

        return _Gates(below, (coding.kind, ["sequences", None]), of)

    def _gates_by_row(self, graph: Graph, table: str, rows: str, direction: int) -> _Gates:
        """For the first layer, as most of the table's rows are read several times."""
        direct, recurrent, bias = self._weights(0, direction)
        coding = self.inputs
        if self.entrance is not None:
            coding = Coding.of_middle(self.entrance)
            direct = self.entrance.up.chunk(self.directions)[direction]
            bias = bias + self.entrance.offset.chunk(self.directions)[direction]
        by_step = self._product(self._state, recurrent, (0, direction))
        coding, weight = coding.beside(by_step.coding), torch.hstack([direct, by_step.weight])
        product = TwoPartProduct(coding, weight, bias + by_step.offset, direct.size(1))
        sums = product.begun(graph, table)

        def of(step: Graph, parts: list[str], state: str) -> str:
            begun = step("Gather", sums, *parts)
            return product.finished(step, begun, by_step.operand(step, state))

        return _Gates([rows], (INTEGER, ["sequences"]), of)

    def _product(self, coding: Coding, weight: torch.Tensor, place: Place) -> _Product:
        narrow = self._narrowing.of_step(weight, place) if self._narrowing else None
        if narrow is None:
            return _Product(coding, weight, 0, lambda _, values: values)
        operand = partial(coding.narrowed, bottleneck=narrow)
        return _Product(Coding.of_middle(narrow), narrow.up, narrow.offset, operand)

    def _weights(self, layer: int, direction: int) -> tuple[torch.Tensor, ...]:
        """Those of the inputs and of the state, and the bias."""
        groups: Any = self._lstm.all_weights
        direct, recurrent, *biases = groups[self.directions * layer + direction]
        return direct, recurrent, sum(biases, direct.new_zeros(len(direct)))
