"""Matrix products in 8-bit integers.

No scale is taken from a batch, so that no sentence's result depends on the others.
"""

import numpy
import torch

from at_allennlp.modules.compiled import on_host
from at_allennlp.training.export.builder import BYTE, INTEGER, RUNTIMES_OWN, Graph

_STEP, _ZERO = numpy.float32(1 / 127), numpy.uint8(128)
_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which 127 would overflow.
# What a row may be divided by. A byte chooses one.
_SCALES = numpy.geomspace(1e-4, 1e4, 256, dtype=numpy.float32)


def rounded(graph: Graph, values: str) -> str:
    """For values between -1 and 1, as an LSTM's states are."""
    return graph("QuantizeLinear", values, _STEP, _ZERO)


def unrounded(graph: Graph, values: str) -> str:
    return graph("DequantizeLinear", values, _STEP, _ZERO)


def linear_of_rounded(graph: Graph, values: str, weight: torch.Tensor, *bias: torch.Tensor) -> str:
    steps = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
    integers = on_host(weight / steps[:, None]).round().astype(numpy.int8)
    zeros = numpy.zeros(len(steps), numpy.int8)
    operands = values, integers.T, _STEP, steps, _ZERO, zeros, *bias
    return graph("MatMulIntegerToFloat", *operands, domain=RUNTIMES_OWN)


def rounded_rows(graph: Graph, rows: str) -> str:
    """For values of any size. Each row gains a last byte, which says what it was divided by."""
    largest = graph("ReduceMax", graph("Abs", rows), axes=[1])
    too_small = graph("Cast", graph("Less", _SCALES[:-1], largest), to=INTEGER)
    choice = graph("ReduceSum", too_small, [1])
    values = rounded(graph, graph("Div", rows, graph("Gather", _SCALES, choice)))
    return graph("Concat", values, graph("Cast", choice, to=BYTE), axis=1)


def linear_of_rounded_rows(graph: Graph, rows: str, weight: torch.Tensor) -> str:
    choice = graph("Cast", graph("Gather", rows, [-1], axis=1), to=INTEGER)
    product = linear_of_rounded(graph, rows, torch.nn.functional.pad(weight, (0, 1)))
    return graph("Mul", product, graph("Gather", _SCALES, choice))
