"""Matrix products in 8-bit integers.

No scale is taken from a batch, so that no sentence's result depends on the others.
"""

from typing import Any, NamedTuple, Optional

import numpy
import torch

from at_allennlp.export.bottleneck import Bottleneck
from at_allennlp.export.builder import BYTE, FLOAT, RUNTIMES_OWN, Graph
from at_allennlp.modules.compiled import on_host

_LARGEST_VALUE, _ZERO = 127, numpy.uint8(128)
_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which 127 would overflow.
# A gate's weights share one step, which the widest columns set. A far narrower column would have
# its weights rounded coarsely, so it gives up some of its own precision instead.
_NARROWEST_SHARE = 0.4
_BIAS_COLUMNS = 5  # A bias may be this many times the largest term, before it coarsens the weights.


class Coding(NamedTuple):
    """How a matrix is held: in floats, or in bytes with the largest magnitude of each column."""

    limits: Optional[torch.Tensor] = None

    @classmethod
    def of_middle(cls, bottleneck: Bottleneck) -> "Coding":
        return cls(torch.ones(len(bottleneck.down)))

    @property
    def kind(self) -> int:
        return FLOAT if self.limits is None else BYTE

    def zeros(self, size: int) -> numpy.ndarray:
        """One row of them."""
        return numpy.full((1, size), numpy.float32(0) if self.limits is None else _ZERO)

    def encoded(self, graph: Graph, values: str) -> str:
        if self.limits is None:
            return values
        steps = on_host(self.limits) / _LARGEST_VALUE
        if steps.min() == steps.max():
            return graph("QuantizeLinear", values, steps[0], _ZERO)
        return graph("QuantizeLinear", graph("Div", values, steps), numpy.float32(1), _ZERO)

    def as_table(self, graph: Graph, values: str) -> str:
        """`encoded` for an LSTM's first layer. The values may be just the table's last columns."""
        encoded = self.encoded(graph, values)
        return encoded if self.limits is None else TwoPartProduct.widened(graph, encoded)

    def decoded(self, graph: Graph, values: str) -> str:
        if self.limits is None:
            return values
        whole = graph("DequantizeLinear", values, numpy.float32(1), _ZERO)
        return graph("Mul", whole, self.limits / _LARGEST_VALUE)

    def columns(self, chosen: slice) -> "Coding":
        return self if self.limits is None else Coding(self.limits[chosen])

    def beside(self, other: "Coding") -> "Coding":
        if self.limits is None or other.limits is None:
            return Coding()
        return Coding(torch.cat([self.limits, other.limits]))

    def rounded(
        self, weight: torch.Tensor, least_steps: Any = 0
    ) -> tuple[numpy.ndarray, torch.Tensor]:
        """Integers to multiply its bytes by, (inputs, outputs), and each output's step."""
        assert self.limits is not None
        weight = weight.cpu() * self.limits / _LARGEST_VALUE
        steps = (weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT).clamp(min=least_steps)
        return on_host(weight / steps[:, None]).round().astype(numpy.int8).T, steps

    def linear(self, graph: Graph, values: str, weight: torch.Tensor, bias: torch.Tensor) -> str:
        """Its result is in floats."""
        if self.limits is None:
            return graph.linear(values, weight, bias)
        integers, steps = self.rounded(weight)
        operands = values, integers, numpy.float32(1), steps, _ZERO, "", bias
        return graph("MatMulIntegerToFloat", *operands, domain=RUNTIMES_OWN)

    def narrowed(self, graph: Graph, values: str, bottleneck: Bottleneck) -> str:
        """The bottleneck's middle, which is coded as `Coding.of_middle` says."""
        integers, steps = self.rounded(bottleneck.down)
        whole_bias = on_host(bottleneck.shift.cpu() / steps).round().astype(numpy.int32)
        zeros = numpy.zeros(len(steps), numpy.int8)
        operands = values, numpy.float32(1), _ZERO, integers, steps, zeros, whole_bias
        coding = numpy.float32(1 / _LARGEST_VALUE), _ZERO
        return graph("QGemm", *operands, *coding, domain=RUNTIMES_OWN)


class TwoPartProduct:
    """`Coding.linear` on a table's row and further values. A row's part is worked out only once."""

    def __init__(
        self, coding: Coding, weight: torch.Tensor, bias: torch.Tensor, width: int
    ) -> None:
        """`width` is the table's, before it is `widened`."""
        # Adding the bias would take another pass, so it is the weights of some constant columns.
        least_steps = bias.cpu().abs() / (_BIAS_COLUMNS * _LARGEST_VALUE * _LARGEST_WEIGHT)
        integers, self._steps = coding.rounded(weight, least_steps)
        whole = on_host(bias.cpu() / self._steps).round()
        coarse = (whole / _LARGEST_VALUE).round()
        parts = [(coarse + column) // _BIAS_COLUMNS for column in range(_BIAS_COLUMNS)]
        rest = whole - coarse * _LARGEST_VALUE
        self._first = numpy.vstack([integers[:width], *parts, rest]).astype(numpy.int8)
        self._second = integers[width:]

    @staticmethod
    def widened(graph: Graph, values: str) -> str:
        """With the constant columns that a table ends in."""
        for count, value in (_BIAS_COLUMNS, _LARGEST_VALUE), (1, 1):
            values = graph("Pad", values, [0, 0, 0, count], _ZERO + numpy.uint8(value))
        return values

    def begun(self, graph: Graph, table: str) -> str:
        """Each row's sums, in integers."""
        return graph("MatMulInteger", table, self._first, _ZERO)

    def finished(self, graph: Graph, sums: str, values: str) -> str:
        zeros = numpy.zeros(len(self._steps), numpy.int8)
        operands = values, numpy.float32(1), _ZERO, self._second, self._steps, zeros, sums
        return graph("QGemm", *operands, domain=RUNTIMES_OWN)


def in_bytes(limits: torch.Tensor, states: int) -> tuple[Coding, Coding]:
    """For an LSTM's inputs, which keep within `limits`, and for the states of one direction."""
    limits = limits.cpu()
    narrowest = max(_NARROWEST_SHARE * float(limits.median()), 1.0)
    return Coding(limits.clamp(min=narrowest)), Coding(torch.full([states], narrowest))
