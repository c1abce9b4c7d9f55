"""Writing an ONNX graph as a series of calls."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Optional

import numpy
import torch
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from at_allennlp.modules.compiled import on_host

FLOAT, INTEGER, BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8
RUNTIMES_OWN = "com.microsoft"  # the domain of the operators that it adds to the standard
_OPSET, _IR_VERSION = 17, 8  # ONNX Runtime has had these since 1.12.
_BY_WORD = "words", "output_size"

Shapes = Mapping[str, tuple[int, Sequence[int | str]]]  # by name: a type and dimensions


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
        array = on_host(value) if isinstance(value, torch.Tensor) else numpy.asarray(value)
        self._constants.append(numpy_helper.from_array(array, next(self._names)))
        return self._constants[-1].name

    def linear(self, inputs: str, weight: torch.Tensor, *bias: torch.Tensor) -> str:
        return self("Gemm", inputs, weight, *bias, transB=1)

    def finished(self, inputs: Shapes, outputs: Shapes) -> Any:
        def described(shapes: Shapes) -> list[Any]:
            return [helper.make_tensor_value_info(name, *shape) for name, shape in shapes.items()]

        ends = described(inputs), described(outputs)
        return helper.make_graph(self._nodes, next(self._names), *ends, self._constants)

    def serialized(
        self, inputs: Shapes, output: str, kind: int = FLOAT, shape: Sequence[str] = _BY_WORD
    ) -> bytes:
        self._nodes.append(helper.make_node("Identity", [output], ["output"]))
        graph = self.finished(inputs, {"output": (kind, shape)})
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(RUNTIMES_OWN, 1)]
        model: ModelProto = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()
