"""Writing an ONNX graph as a series of calls, with matrix products in floats or in 8 bits."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Optional

import numpy
import torch
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

FLOAT, INTEGER, BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8
RUNTIMES_OWN = "com.microsoft"  # the domain of the operators that it adds to the standard
_OPSET, _IR_VERSION = 17, 8  # ONNX Runtime has had these since 1.12.
_LARGEST_VALUE, ZERO = 127, numpy.uint8(128)
LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which 127 would overflow.
_LEAST_STEP = 1e-7  # so that a bias, counted in steps, fits in 32 bits
_ROWS_AT_ONCE = 8192

Shapes = Mapping[str, tuple[int, Sequence[int | str]]]  # by name: a type and dimensions


def as_array(value: Any) -> numpy.ndarray:
    return value.detach().cpu().numpy() if torch.is_tensor(value) else numpy.asarray(value)


class Graph:
    """Collects nodes. A value is its name, and anything else given as an input is a constant."""

    def __init__(self, names: Optional[Iterator[str]] = None) -> None:
        self._names = names or (f"value_{number}" for number in itertools.count())
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def inner(self) -> "Graph":
        return Graph(self._names)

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
        self._constants.append(numpy_helper.from_array(as_array(value), next(self._names)))
        return self._constants[-1].name

    def linear(self, inputs: str, weight: torch.Tensor, *bias: torch.Tensor) -> str:
        return self("Gemm", inputs, weight, *bias, transB=1)

    def finished(self, inputs: Shapes, outputs: Shapes) -> GraphProto:
        def described(shapes: Shapes) -> list[Any]:
            return [helper.make_tensor_value_info(name, *shape) for name, shape in shapes.items()]

        ends = described(inputs), described(outputs)
        return helper.make_graph(self._nodes, next(self._names), *ends, self._constants)

    def serialized(self, inputs: Shapes, output: str, kind: int = FLOAT) -> bytes:
        """A model whose one output is a matrix."""
        self._nodes.append(helper.make_node("Identity", [output], ["output"]))
        graph = self.finished(inputs, {"output": (kind, ["output_rows", "output_size"])})
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(RUNTIMES_OWN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()


class Coding(NamedTuple):
    """How a matrix is held: in floats, or in bytes that reach `limits` in magnitude.

    There is one limit for each column, or one for all. None is taken from a batch, so that no
    sentence's result depends on the others.
    """

    limits: numpy.ndarray | float | None = None

    @property
    def kind(self) -> int:
        return FLOAT if self.limits is None else BYTE

    def encoded(self, graph: Graph, values: str) -> str:
        if self.limits is None:
            return values
        steps = numpy.asarray(self.limits / _LARGEST_VALUE, numpy.float32)
        if steps.ndim:  # Dividing is quicker than QuantizeLinear's own scale for each column.
            return graph("QuantizeLinear", graph("Div", values, steps), numpy.float32(1), ZERO)
        return graph("QuantizeLinear", values, steps, ZERO)

    def decoded(self, graph: Graph, values: str) -> str:
        if self.limits is None:
            return values
        whole = graph("DequantizeLinear", values, numpy.float32(1), ZERO)
        return graph("Mul", whole, numpy.asarray(self.limits / _LARGEST_VALUE, numpy.float32))

    def linear(self, graph: Graph, values: str, weight: torch.Tensor, *bias: torch.Tensor) -> str:
        """Its result is in floats."""
        if self.limits is None:
            return graph.linear(values, weight, *bias)
        integers, steps = self.rounded(weight)
        operands = values, integers, numpy.float32(1), steps, ZERO, "", *bias
        return graph("MatMulIntegerToFloat", *operands, domain=RUNTIMES_OWN)

    def rounded(self, weight: torch.Tensor) -> tuple[numpy.ndarray, numpy.ndarray]:
        """Integers to multiply its bytes by, (inputs, outputs), and each output's step."""
        scaled = as_array(weight).T * numpy.asarray(self.limits).reshape(-1, 1) / _LARGEST_VALUE
        steps = (numpy.abs(scaled).max(0) / LARGEST_WEIGHT).clip(min=_LEAST_STEP)
        return (scaled / steps).round().astype(numpy.int8), steps.astype(numpy.float32)


def rounded_table(table: torch.Tensor) -> dict[str, numpy.ndarray]:
    """An export's members for a table of pieces: its rows in 8 bits, and each row's step."""
    steps = torch.maximum(table.amax(1), -table.amin(1)).clamp(min=1e-12) / _LARGEST_VALUE
    # In parts, since the table alone may take a gigabyte.
    parts = zip(table.split(_ROWS_AT_ONCE), steps[:, None].split(_ROWS_AT_ONCE))
    rows = torch.cat([(part / step).round().char() for part, step in parts])
    return {"rows.npy": rows.numpy(), "steps.npy": steps.numpy()}
