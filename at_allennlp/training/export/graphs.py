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
_FLOAT, _INTEGER = TensorProto.FLOAT, TensorProto.INT64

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

    def linear(self, inputs: str, weight: torch.Tensor, bias: torch.Tensor) -> str:
        return self("Gemm", inputs, weight, bias, transB=1)

    def of_states(self, states: str, weight: torch.Tensor, addend: Any) -> str:
        """states @ weight.T + addend, for an LSTM's states, which lie between -1 and 1.

        A large product is worked out in integers. The scales are fixed, so that no sentence's
        result depends on the others in its batch.
        """
        if weight.size(1) < _FEWEST_ROUNDED_STATES:
            return self("Gemm", states, weight, addend, transB=1)
        steps = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        integers = on_host(weight / steps[:, None]).round().astype(numpy.int8)
        zeros = numpy.zeros(len(steps), numpy.int8)
        rounded = self("QuantizeLinear", states, _STATE_STEP, _STATE_ZERO)
        operands = rounded, integers.T, _STATE_STEP, steps, _STATE_ZERO, zeros
        return self("Add", self("MatMulIntegerToFloat", *operands, domain=_RUNTIMES_OWN), addend)

    def finished(self, inputs: Shapes, outputs: Shapes) -> Any:
        def described(shapes: Shapes) -> list[Any]:
            return [helper.make_tensor_value_info(name, *shape) for name, shape in shapes.items()]

        ends = described(inputs), described(outputs)
        return helper.make_graph(self._nodes, next(self._names), *ends, self._constants)

    def serialized(self, inputs: Shapes, output: str) -> bytes:
        self._nodes.append(helper.make_node("Identity", [output], ["output"]))
        graph = self.finished(inputs, {"output": (_FLOAT, ["words", "output_size"])})
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIMES_OWN, 1)]
        model: ModelProto = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()


class _Schedule:
    """Which position each step of a Scan reads, and where each position's state comes out.

    Both directions are padded at their end, so that no padding reaches a real state.
    """

    def __init__(self, graph: _Graph, lengths: str) -> None:
        self.count = graph("Size", lengths)
        last = graph("Sub", lengths, 1)
        starts = graph("CumSum", lengths, 0, exclusive=1)
        longest = graph("ReduceMax", lengths, keepdims=0)
        steps = graph("Unsqueeze", graph("Range", 0, longest, 1), [1])
        sequences = graph("Range", 0, self.count, 1)
        # (steps, sequences): an item's place in its sequence, for each direction
        onward = graph("Min", steps, last)
        offsets = [onward, graph("Sub", last, onward)]
        self.reads = [graph("Add", starts, each) for each in offsets]

        def row_of(step: str) -> str:
            return graph("Add", graph("Mul", step, self.count), sequences)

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


def _gate_inputs(graph: _Graph, lstm: torch.nn.LSTM, layer: int, inputs: str) -> str:
    """(rows, directions * 4 * size)"""
    weights, _, biases = map(torch.cat, zip(*_weights(lstm, layer)))
    product = graph.of_states if layer else graph.linear
    return product(inputs, weights, biases)


def _scan(graph: _Graph, table: str, reads: str, count: str, recurrent: torch.Tensor) -> str:
    """One direction's states, (steps * sequences, size). `reads` are rows of gate inputs."""
    size, step = recurrent.size(1), graph.inner()
    state, cell, rows = step.new_names(3)
    gates = step.of_states(state, recurrent, step("Gather", table, rows))
    write, forget, candidate, read = step.several(4, "Split", gates, axis=1)
    kept = step("Mul", step("Sigmoid", forget), cell)
    new_cell = step("Add", kept, step("Mul", step("Sigmoid", write), step("Tanh", candidate)))
    new_state = step("Mul", step("Sigmoid", read), step("Tanh", new_cell))
    shape: Any = _FLOAT, ["sequences", size]
    body = step.finished(
        {state: shape, cell: shape, rows: (_INTEGER, ["sequences"])},
        {new_state: shape, new_cell: shape, step("Identity", new_state): shape},
    )
    zeros = graph(
        "ConstantOfShape", graph("Concat", graph("Unsqueeze", count, [0]), [size], axis=0)
    )
    *_, states = graph.several(3, "Scan", zeros, zeros, reads, body=body, num_scan_inputs=1)
    return graph("Reshape", states, [-1, size])


def _lstm(graph: _Graph, lstm: torch.nn.LSTM, table: str, rows: str, final_only: bool) -> str:
    """Position i has the first layer's gate inputs `table[rows[i]]`."""
    schedule = _Schedule(graph, "lengths")
    reads = [graph("Gather", rows, each) for each in schedule.reads]
    for layer in range(lstm.num_layers):
        is_last = layer == lstm.num_layers - 1
        wanted = schedule.final_states if final_only and is_last else schedule.states
        directions = _weights(lstm, layer)
        by_direction = graph("Reshape", table, [-1, 4 * lstm.hidden_size])
        halves = []
        for direction, (_, recurrent, _) in enumerate(directions):
            own = graph("Add", graph("Mul", reads[direction], len(directions)), direction)
            states = _scan(graph, by_direction, own, schedule.count, recurrent)
            halves.append(graph("Gather", states, wanted[direction]))
        outputs = graph("Concat", *halves, axis=1)
        if not is_last:
            table, reads = _gate_inputs(graph, lstm, layer + 1, outputs), schedule.reads
    return outputs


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
        table = _gate_inputs(graph, lstm, 0, graph.constant(vectors))
        parts.append(_lstm(graph, lstm, table, "characters", final_only=True))
    joined = graph("Concat", *parts, axis=1)
    output = joined if encoder is None else _gate_inputs(graph, encoder, 0, joined)
    return graph.serialized(inputs, output)


def sentences_graph(encoder: Optional[torch.nn.LSTM]) -> bytes:
    """From what `words_graph` gave for the distinct words to the state of each word in context."""
    graph = _Graph()
    inputs: Shapes = {
        "table": (_FLOAT, ["distinct_words", "size"]),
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
    states = _lstm(graph, lstm, _gate_inputs(graph, lstm, 0, summed), positions, final_only=False)
    inputs: Shapes = {
        "rows": (_INTEGER, ["words", "features"]),
        "lengths": (_INTEGER, ["windows"]),
    }
    return graph.serialized(inputs, graph.linear(states, projection.weight, projection.bias))
