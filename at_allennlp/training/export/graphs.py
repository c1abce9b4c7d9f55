"""The tagger's layers as ONNX graphs.

Sequences come end to end, with their `lengths`. ONNX's own LSTM would multiply every occurrence of
a word by the first layer's input weights. Here that is done once for each distinct word, and a
Scan does the recurrence.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Optional

import numpy
import torch
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from at_allennlp.modules.compiled import on_host

_OPSET, _IR_VERSION = 17, 8  # ONNX Runtime has had these since 1.12.
_RUNTIMES_OWN = "com.microsoft"  # the domain of the operators that it adds to the standard
_FLOAT, _HALF = TensorProto.FLOAT, TensorProto.FLOAT16
_INTEGER, _BYTE = TensorProto.INT64, TensorProto.UINT8

_FEWEST_ROUNDED_STATES = 100  # With fewer, integers save little.
_STATE_STEP, _STATE_ZERO = numpy.float32(1 / 127), numpy.uint8(128)
_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which 127 would overflow.

Shapes = Mapping[str, tuple[int, Sequence[int | str]]]  # by name: a type and dimensions


class _Graph:
    """Collects nodes. A value is its name, and anything else given as an input is a constant."""

    def __init__(self, names: Optional[Iterator[str]] = None) -> None:
        self._names = names or (f"value_{number}" for number in itertools.count())
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def inner(self) -> "_Graph":
        return _Graph(self._names)

    def new_names(self, count: int) -> list[str]:
        return list(itertools.islice(self._names, count))

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = self.new_names(count)
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def constant(self, value: Any) -> str:
        array = on_host(value) if isinstance(value, torch.Tensor) else numpy.asarray(value)
        self._constants.append(numpy_helper.from_array(array, next(self._names)))
        return self._constants[-1].name

    def linear(self, inputs: str, weight: torch.Tensor, *bias: torch.Tensor) -> str:
        return self("Gemm", inputs, weight, *bias, transB=1)

    def rounded(self, states: str) -> str:
        """An LSTM's states, which lie between -1 and 1, in 8 bits.

        The scale is fixed, so that no sentence's result depends on the others in its batch.
        """
        return self("QuantizeLinear", states, _STATE_STEP, _STATE_ZERO)

    def linear_of_rounded(self, states: str, weight: torch.Tensor, *bias: torch.Tensor) -> str:
        steps = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        integers = on_host(weight / steps[:, None]).round().astype(numpy.int8)
        zeros = numpy.zeros(len(steps), numpy.int8)
        operands = states, integers.T, _STATE_STEP, steps, _STATE_ZERO, zeros, *bias
        return self("MatMulIntegerToFloat", *operands, domain=_RUNTIMES_OWN)

    def finished(self, inputs: Shapes, outputs: Shapes) -> Any:
        def described(shapes: Shapes) -> list[Any]:
            return [helper.make_tensor_value_info(name, *shape) for name, shape in shapes.items()]

        ends = described(inputs), described(outputs)
        return helper.make_graph(self._nodes, next(self._names), *ends, self._constants)

    def serialized(self, inputs: Shapes, output: str, kind: int = _FLOAT) -> bytes:
        self._nodes.append(helper.make_node("Identity", [output], ["output"]))
        graph = self.finished(inputs, {"output": (kind, ["words", "output_size"])})
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIMES_OWN, 1)]
        model: ModelProto = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()


class _Schedule:
    """Which position each step of a Scan reads, and where each position's state comes out.

    Both directions are padded at their end, so that no padding reaches a real state.
    """

    def __init__(self, graph: _Graph, lengths: str) -> None:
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


def _weights(lstm: torch.nn.LSTM, layer: int) -> list[list[torch.Tensor]]:
    """For each direction: the input weights, the recurrent weights, and the sum of the biases."""
    directions = 2 if lstm.bidirectional else 1
    groups: Any = lstm.all_weights[directions * layer : directions * (layer + 1)]
    return [
        [inputs, recurrent, sum(biases, inputs.new_zeros(len(inputs)))]
        for inputs, recurrent, *biases in groups
    ]


def _is_rounded(lstm: torch.nn.LSTM) -> bool:
    return lstm.hidden_size >= _FEWEST_ROUNDED_STATES


def _gate_inputs(graph: _Graph, lstm: torch.nn.LSTM, inputs: str) -> str:
    """The first layer's, (rows, directions * 4 * size). A rounded LSTM has them in 16 bits."""
    weights, _, biases = map(torch.cat, zip(*_weights(lstm, 0)))
    gates = graph.linear(inputs, weights, biases)
    return graph("Cast", gates, to=_HALF) if _is_rounded(lstm) else gates


def _gates(
    step: _Graph, lstm: torch.nn.LSTM, layer: int, direction: int, inputs: str, state: str
) -> str:
    """`inputs` are gate inputs for the first layer, and the states of the one below for others."""
    weight, recurrent, bias = _weights(lstm, layer)[direction]
    linear = step.linear_of_rounded if _is_rounded(lstm) else step.linear
    if layer:
        return linear(
            step("Concat", inputs, state, axis=1), torch.hstack([weight, recurrent]), bias
        )
    if _is_rounded(lstm):
        return step("Add", linear(state, recurrent), step("Cast", inputs, to=_FLOAT))
    return step("Gemm", state, recurrent, inputs, transB=1)


def _scan(
    graph: _Graph, lstm: torch.nn.LSTM, layer: int, direction: int, table: str, reads: str
) -> str:
    """One direction's states, (steps * sequences, size). `reads` are rows of `table`."""
    size, step = lstm.hidden_size, graph.inner()
    state, cell, rows = step.new_names(3)
    gates = _gates(step, lstm, layer, direction, step("Gather", table, rows), state)
    write, forget, candidate, read = step.several(4, "Split", gates, axis=1)
    kept = step("Mul", step("Sigmoid", forget), cell)
    new_cell = step("Add", kept, step("Mul", step("Sigmoid", write), step("Tanh", candidate)))
    exact = step("Mul", step("Sigmoid", read), step("Tanh", new_cell))

    count = graph("Shape", reads, start=1)
    first_state = zeros = graph("ConstantOfShape", graph("Concat", count, [size], axis=0))
    floats: Any = _FLOAT, ["sequences", size]
    new_state, states = exact, floats
    if _is_rounded(lstm):
        first_state = graph.rounded(zeros)
        new_state, states = step.rounded(exact), (_BYTE, ["sequences", size])
    output, outputs = (exact, floats) if layer == lstm.num_layers - 1 else (new_state, states)
    body = step.finished(
        {state: states, cell: floats, rows: (_INTEGER, ["sequences"])},
        {new_state: states, new_cell: floats, step("Identity", output): outputs},
    )
    *_, found = graph.several(3, "Scan", first_state, zeros, reads, body=body, num_scan_inputs=1)
    return graph("Reshape", found, [-1, size])


def _lstm(graph: _Graph, lstm: torch.nn.LSTM, table: str, rows: str, final_only: bool) -> str:
    """Position i has the first layer's gate inputs `table[rows[i]]`."""
    schedule = _Schedule(graph, "lengths")
    directions = 2 if lstm.bidirectional else 1
    # Each direction's gate inputs become a row of their own.
    table = graph("Reshape", table, [-1, 4 * lstm.hidden_size])
    first_rows = graph("Mul", rows, directions)
    reads = [
        graph("Add", graph("Gather", first_rows, positions), direction)
        for direction, positions in enumerate(schedule.reads[:directions])
    ]
    for layer in range(lstm.num_layers):
        is_last = layer == lstm.num_layers - 1
        wanted = schedule.final_states if final_only and is_last else schedule.states
        halves = []
        for direction in range(directions):
            states = _scan(graph, lstm, layer, direction, table, reads[direction])
            halves.append(graph("Gather", states, wanted[direction]))
        table, reads = graph("Concat", *halves, axis=1), schedule.reads
    return table


def words_graph(
    has_vectors: bool,
    characters: Optional[tuple[torch.Tensor, torch.nn.LSTM]],
    encoder: Optional[torch.nn.LSTM],
) -> bytes:
    """From words' vectors and characters to their gate inputs. `characters` is a table and LSTM."""
    graph, parts = _Graph(), []
    inputs: dict[str, Any] = {}
    if has_vectors:
        inputs["vectors"] = _FLOAT, ["words", "size"]
        parts.append("vectors")
    if characters is not None:
        inputs |= {"characters": (_INTEGER, ["characters"]), "lengths": (_INTEGER, ["words"])}
        vectors, lstm = characters
        table = _gate_inputs(graph, lstm, graph.constant(vectors))
        parts.append(_lstm(graph, lstm, table, "characters", final_only=True))
    joined = graph("Concat", *parts, axis=1)
    output = joined if encoder is None else _gate_inputs(graph, encoder, joined)
    return graph.serialized(inputs, output, _table_type(encoder))


def _table_type(encoder: Optional[torch.nn.LSTM]) -> int:
    return _HALF if encoder is not None and _is_rounded(encoder) else _FLOAT


def sentences_graph(encoder: Optional[torch.nn.LSTM]) -> bytes:
    """From what `words_graph` gave for the distinct words to the state of each word in context."""
    graph = _Graph()
    inputs: Shapes = {
        "table": (_table_type(encoder), ["distinct_words", "size"]),
        "rows": (_INTEGER, ["words"]),
        "lengths": (_INTEGER, ["sentences"]),
    }
    if encoder is None:
        return graph.serialized(inputs, graph("Gather", "table", "rows"))
    return graph.serialized(inputs, _lstm(graph, encoder, "table", "rows", final_only=False))


def head_graph(layers: Sequence[tuple[torch.Tensor, torch.Tensor]], rectified: bool) -> bytes:
    """From states through linear layers, each a weight and a bias, with or without ReLU between."""
    graph, values = _Graph(), "states"
    for index, (weight, bias) in enumerate(layers):
        if index and rectified:
            values = graph("Relu", values)
        values = graph.linear(values, weight, bias)
    return graph.serialized({"states": (_FLOAT, ["words", "size"])}, values)


def splitter_graph(table: torch.Tensor, lstm: torch.nn.LSTM, projection: torch.nn.Linear) -> bytes:
    """From the rows of each character's features to its scores. The table is kept in 16 bits."""
    graph = _Graph()
    vectors = graph("Cast", on_host(table).astype(numpy.float16), to=_FLOAT)
    summed = graph("ReduceSum", graph("Gather", vectors, "rows"), [1], keepdims=0)
    positions = graph("Range", 0, graph("ReduceSum", "lengths", keepdims=0), 1)
    states = _lstm(graph, lstm, _gate_inputs(graph, lstm, summed), positions, final_only=False)
    inputs: Shapes = {
        "rows": (_INTEGER, ["words", "features"]),
        "lengths": (_INTEGER, ["windows"]),
    }
    return graph.serialized(inputs, graph.linear(states, projection.weight, projection.bias))
