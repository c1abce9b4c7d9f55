"""Matrix products in 8-bit integers.

No scale is taken from a batch, so that no sentence's result depends on the others.
"""

from typing import NamedTuple, Optional

import numpy
import torch

from at_allennlp.modules.compiled import on_host
from at_allennlp.training.export.builder import BYTE, FLOAT, RUNTIMES_OWN, Graph

_LARGEST_VALUE, _ZERO = 127, numpy.uint8(128)
_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which 127 would overflow.
# A gate's weights share one step, which the widest columns set. A far narrower column would have
# its weights rounded coarsely, so it gives up some of its own precision instead.
_NARROWEST_SHARE = 0.4


class Coding(NamedTuple):
    """How a matrix is held: in floats, or in bytes with the largest magnitude of each column."""

    limits: Optional[torch.Tensor] = None

    @property
    def kind(self) -> int:
        return FLOAT if self.limits is None else BYTE

    def encoded(self, graph: Graph, values: str) -> str:
        if self.limits is None:
            return values
        steps = on_host(self.limits) / _LARGEST_VALUE
        if steps.min() == steps.max():
            return graph("QuantizeLinear", values, steps[0], _ZERO)
        return graph("QuantizeLinear", graph("Div", values, steps), numpy.float32(1), _ZERO)

    def decoded(self, graph: Graph, values: str) -> str:
        if self.limits is None:
            return values
        whole = graph("DequantizeLinear", values, numpy.float32(1), _ZERO)
        return graph("Mul", whole, self.limits / _LARGEST_VALUE)

    def beside(self, other: "Coding") -> "Coding":
        if self.limits is None or other.limits is None:
            return Coding()
        return Coding(torch.cat([self.limits, other.limits]))

    def linear(self, graph: Graph, values: str, weight: torch.Tensor, bias: torch.Tensor) -> str:
        """Its result is in floats."""
        if self.limits is None:
            return graph.linear(values, weight, bias)
        weight = weight.cpu() * self.limits / _LARGEST_VALUE
        steps = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        integers = on_host(weight / steps[:, None]).round().astype(numpy.int8)
        operands = values, integers.T, numpy.float32(1), steps, _ZERO, "", bias
        return graph("MatMulIntegerToFloat", *operands, domain=RUNTIMES_OWN)


def in_bytes(limits: torch.Tensor, states: int) -> tuple[Coding, Coding]:
    """For an LSTM's inputs, which keep within `limits`, and for the states of one direction."""
    limits = limits.cpu()
    narrowest = max(_NARROWEST_SHARE * float(limits.median()), 1.0)
    return Coding(limits.clamp(min=narrowest)), Coding(torch.full([states], narrowest))
