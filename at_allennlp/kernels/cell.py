"""An LSTM's arithmetic at one position, apart from the matrix products.

A row of gates is torch's: input, forget, candidate and output, each `size` long.
"""

from typing import Any

from numpy import ndarray

from at_allennlp.kernels.compiler import inlined, inner_kernel
from at_allennlp.kernels.vectors import (
    LANES,
    at_least,
    at_most,
    load,
    nearest_integer,
    power_of_two,
    store,
)

_LOG_2 = 0.6931471805599453


@inlined
def _logistic(x: Any) -> Any:
    # exp(-x) = 2^n 2^r, with |r| <= 1 / 2 and a Taylor series for 2^r.
    exponent = at_most(at_least(x * (-1 / _LOG_2), -86.0), 86.0)
    n = nearest_integer(exponent)
    r = exponent - n
    series = _LOG_2**4 / 24 + r * (_LOG_2**5 / 120 + r * (_LOG_2**6 / 720))
    series = _LOG_2 + r * (_LOG_2**2 / 2 + r * (_LOG_2**3 / 6 + r * series))
    return 1.0 / (1.0 + power_of_two(n) * (1.0 + r * series))


@inlined
def _tanh(x: Any) -> Any:
    return 2.0 * _logistic(x + x) - 1.0


@inlined
def _total(recurrent: ndarray, projected: ndarray, bias: ndarray, start: int, count: int) -> Any:
    return load(recurrent, start, count) + load(projected, start, count) + load(bias, start, count)


@inner_kernel
def open_gates(recurrent: ndarray, projected: ndarray, bias: ndarray, gates: ndarray) -> None:
    """Squash the sum of the first three into `gates`, which may be one of them."""
    size = len(bias) // 4
    for j in range(0, 2 * size, LANES):
        count = 2 * size - j
        store(gates, j, count, _logistic(_total(recurrent, projected, bias, j, count)))
    for j in range(2 * size, 3 * size, LANES):
        count = 3 * size - j
        store(gates, j, count, _tanh(_total(recurrent, projected, bias, j, count)))
    for j in range(3 * size, 4 * size, LANES):
        count = 4 * size - j
        store(gates, j, count, _logistic(_total(recurrent, projected, bias, j, count)))


@inlined
def _four(gates: ndarray, size: int, j: int) -> tuple[Any, Any, Any, Any]:
    count = size - j
    return (
        load(gates, j, count),
        load(gates, size + j, count),
        load(gates, 2 * size + j, count),
        load(gates, 3 * size + j, count),
    )


@inner_kernel
def advance(gates: ndarray, cell: ndarray, kept: ndarray, state: ndarray, output: ndarray) -> None:
    """Update `cell`, and write the new state twice. `kept` gets the old cell and tanh(the new)."""
    size = len(cell)
    for j in range(0, size, LANES):
        count = size - j
        write, forget, candidate, read = _four(gates, size, j)
        previous = load(cell, j, count)
        new = forget * previous + write * candidate
        squashed = _tanh(new)
        store(cell, j, count, new)
        store(kept, j, count, previous)
        store(kept, size + j, count, squashed)
        store(state, j, count, read * squashed)
        store(output, j, count, read * squashed)


@inlined
def _record(d_gate: Any, start: int, count: int, d_gates: ndarray, d_bias: ndarray) -> None:
    store(d_gates, start, count, d_gate)
    store(d_bias, start, count, load(d_bias, start, count) + d_gate)


@inner_kernel
def retreat(
    gates: ndarray,
    kept: ndarray,
    d_output: ndarray,
    d_state: ndarray,  # from the step after
    d_cell: ndarray,
    d_gates: ndarray,
    d_bias: ndarray,
) -> None:
    """Fill `d_gates`, add it to `d_bias`, and carry `d_cell` back a step."""
    size = len(d_cell)
    for j in range(0, size, LANES):
        count = size - j
        write, forget, candidate, read = _four(gates, size, j)
        previous, squashed = load(kept, j, count), load(kept, size + j, count)
        d_total = load(d_state, j, count) + load(d_output, j, count)
        d_new = load(d_cell, j, count) + d_total * read * (1.0 - squashed * squashed)
        store(d_cell, j, count, d_new * forget)
        d_write = d_new * candidate * write * (1.0 - write)
        d_forget = d_new * previous * forget * (1.0 - forget)
        d_candidate = d_new * write * (1.0 - candidate * candidate)
        d_read = d_total * squashed * read * (1.0 - read)
        _record(d_write, j, count, d_gates, d_bias)
        _record(d_forget, size + j, count, d_gates, d_bias)
        _record(d_candidate, 2 * size + j, count, d_gates, d_bias)
        _record(d_read, 3 * size + j, count, d_gates, d_bias)
