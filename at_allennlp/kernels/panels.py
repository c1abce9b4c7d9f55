"""Matrix products, on operands in float32 or bfloat16. Sums are always in float32.

BLAS copies its right operand into a cache-friendly layout at every call. In a recurrence, with ten
rows on the left, that copy costs as much as the product. Here it is made once, by `pack`.

The CPU multiplies bfloat16 numbers in pairs, neighbours along the sum. A pair takes the room of one
float32, so both precisions share one layout of 32-bit words.
"""

from typing import Any

import numpy
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic
from numpy import float32, ndarray

from at_allennlp.kernels import vectors
from at_allennlp.kernels.compiler import inner_kernel, kernel
from at_allennlp.kernels.jobs import Board, make_urgent_calls, sharing, take
from at_allennlp.kernels.vectors import FLOATS, LANES, WORDS, load, paired, store

# A tile is six rows of two vector registers: twelve sums, which even AVX2 holds in registers.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
PANEL_WIDTH = 32 if "+avx512f" in _FEATURES else 16
# Only AMD's CPUs have SSE4a. Intel's have twice the units for float32, and so nothing to gain.
BFLOAT16_IS_FASTER = "+avx512bf16" in _FEATURES and "+sse4a" in _FEATURES

# A kernel is told its `precision` by one of these, so that it is compiled for each.
FLOAT32, BFLOAT16 = numpy.empty(0, float32), numpy.empty(0, numpy.uint16)

# Rows on the left, and terms of a long sum, taken at once so that they stay in cache.
_ROWS_AT_ONCE, _TERMS_AT_ONCE = 96, 256


@intrinsic(prefer_literal=True)
def _multiply_tile(
    typing_context: Any, height: Any, left: Any, row: Any, panel: Any, out: Any, adds: Any
) -> Any:
    """out[row : row + height, :PANEL_WIDTH] = left[row : row + height] @ panel, or += if `adds`"""

    def multiply_add(builder: Any, total: Any, first: Any, second: Any) -> Any:
        if panel.dtype == types.float32:
            return vectors.call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, first, second, total)
        pairs = builder.bitcast(first, WORDS), builder.bitcast(second, WORDS)
        return vectors.call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, *pairs)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left_array, panel_array, out_array = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (1, 3, 4)
        )

        def address(matrix: Any, kind: Any, i: Any, j: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kind, matrix, [i, j])

        rows = [builder.add(arguments[2], cgutils.intp_t(i)) for i in range(height.literal_value)]
        columns = [cgutils.intp_t(j) for j in range(0, PANEL_WIDTH, LANES)]
        zeros = ir.Constant(FLOATS, None)
        sums = [[cgutils.alloca_once_value(builder, zeros) for _ in columns] for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(panel_array.shape, 0)) as loop:
            start = address(panel_array, panel, loop.index, cgutils.intp_t(0))
            start = builder.bitcast(start, FLOATS.as_pointer())
            places = (builder.gep(start, [cgutils.intp_t(j)]) for j in range(len(columns)))
            weights = [builder.load(place, align=4) for place in places]
            for i, totals in zip(rows, sums, strict=True):
                word = builder.load(address(left_array, left, i, loop.index))
                factor = vectors.repeated(builder, word)
                for total, part in zip(totals, weights, strict=True):
                    builder.store(multiply_add(builder, builder.load(total), factor, part), total)
        for i, totals in zip(rows, sums, strict=True):
            for j, total in zip(columns, totals, strict=True):
                place = address(out_array, out, i, j)
                count = builder.sub(builder.extract_value(out_array.shape, 1), j)
                with builder.if_then(arguments[5]):
                    before = vectors.read(builder, place, count)
                    builder.store(builder.fadd(before, builder.load(total)), total)
                vectors.write(builder, place, count, builder.load(total))

    return types.void(height, left, types.intp, panel, out, types.boolean), generate


@inner_kernel
def _multiply_panel(words: ndarray, panel: ndarray, out: ndarray, adds: bool) -> None:
    row = 0
    while row < len(words):
        # Under four rows a tile waits on its own sums, so 8 is 4 + 4 rather than 6 + 2.
        remaining = len(words) - row
        height = remaining // 2 if 6 < remaining < 10 else min(remaining, 6)
        if height == 6:
            _multiply_tile(6, words, row, panel, out, adds)
        elif height == 5:
            _multiply_tile(5, words, row, panel, out, adds)
        elif height == 4:
            _multiply_tile(4, words, row, panel, out, adds)
        elif height == 3:
            _multiply_tile(3, words, row, panel, out, adds)
        elif height == 2:
            _multiply_tile(2, words, row, panel, out, adds)
        else:
            _multiply_tile(1, words, row, panel, out, adds)
        row += height


@kernel
def aligned(size: int, precision: ndarray) -> ndarray:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    memory = numpy.empty(size + 32, precision.dtype)
    skip = (64 - numpy.intp(memory.ctypes.data) % 64) // memory.itemsize
    return memory[skip : skip + size]


@kernel
def left_operand(rows: int, depth: int, precision: ndarray) -> ndarray:
    """An empty matrix for the left of `multiply`. A column of zeros completes any odd pair."""
    width = depth + depth % (4 // precision.itemsize)
    matrix = aligned(rows * width, precision).reshape(rows, width)
    for row in range(rows if width > depth else 0):
        matrix[row, depth] = 0
    return matrix


@inner_kernel
def copy_row(source: ndarray, target: ndarray, count: int) -> None:
    """The first `count` numbers, from either precision to either."""
    for j in range(0, count, LANES):
        store(target, j, count - j, load(source, j, count - j))


@kernel
def rows_as_operand(matrix: ndarray, rows: ndarray, precision: ndarray) -> ndarray:
    """matrix[rows], for the left of `multiply`."""
    out = left_operand(len(rows), matrix.shape[1], precision)
    _copy_rows(matrix, rows, out)
    return out


@inner_kernel
def _copy_rows(matrix: ndarray, rows: ndarray, out: ndarray) -> None:
    for index in range(len(rows)):
        copy_row(matrix[rows[index]], out[index], matrix.shape[1])


@kernel
def _empty_panels(depth: int, columns: int, precision: ndarray) -> ndarray:
    in_word = 4 // precision.itemsize
    count, words, width = -(-columns // PANEL_WIDTH), -(-depth // in_word), PANEL_WIDTH * in_word
    return aligned(count * words * width, precision).reshape(count, words, width)


@inner_kernel
def _fill_panels(matrix: ndarray, words: ndarray, in_pairs: bool) -> None:
    for k in range(words.shape[1]):
        for column in range(0, len(words) * PANEL_WIDTH, LANES):
            count = matrix.shape[1] - column
            if in_pairs:
                first = load(matrix[2 * k], column, count)
                second = load(matrix[2 * k + 1], column, count if 2 * k + 1 < len(matrix) else 0)
                value = paired(first, second)
            else:
                value = load(matrix[k], column, count)
            store(words[column // PANEL_WIDTH, k], column % PANEL_WIDTH, LANES, value)


@kernel
def pack(matrix: ndarray, precision: ndarray = FLOAT32) -> ndarray:
    """Cut a (depth, columns) matrix into panels of PANEL_WIDTH columns, filled out with zeros."""
    panels = _empty_panels(matrix.shape[0], matrix.shape[1], precision)
    _fill_panels(numpy.ascontiguousarray(matrix), panels.view(float32), precision.itemsize == 2)
    return panels


@kernel
def pack_transposed(matrix: ndarray, precision: ndarray) -> ndarray:
    """pack(matrix.T)"""
    panels = _empty_panels(matrix.shape[1], matrix.shape[0], precision)
    for index in range(len(panels)):
        rows = numpy.arange(index * PANEL_WIDTH, min((index + 1) * PANEL_WIDTH, len(matrix)))
        block = rows_as_operand(matrix, rows, precision).view(float32)
        words = panels[index].view(float32)
        if len(block) == PANEL_WIDTH:  # a loop of constant length is unrolled
            for k in range(len(words)):
                for j in range(PANEL_WIDTH):
                    words[k, j] = block[j, k]
        else:
            for k in range(len(words)):
                for j in range(PANEL_WIDTH):
                    words[k, j] = block[j, k] if j < len(block) else float32(0)
    return panels


@kernel
def multiply(left: ndarray, rows: int, panels: ndarray, out: ndarray) -> None:
    """out[:rows] = left[:rows] @ the packed matrix. `left` has the precision of the panels."""
    _multiply_words(left.view(float32)[:rows], panels, out, False)


@inner_kernel
def _multiply_words(words: ndarray, panels: ndarray, out: ndarray, adds: bool) -> None:
    for first in range(0, len(words), _ROWS_AT_ONCE):
        block = words[first : first + _ROWS_AT_ONCE]
        for index in range(len(panels)):
            _multiply_panel(block, panels[index], out[first:, index * PANEL_WIDTH :], adds)


@kernel
def _multiply_blocks(taken: ndarray, left: ndarray, panels: ndarray, out: ndarray) -> None:
    for first in range(0, len(left), _ROWS_AT_ONCE):
        if take(taken, first // _ROWS_AT_ONCE):
            multiply(left[first:], _ROWS_AT_ONCE, panels, out[first:])


_share_blocks = sharing(_multiply_blocks)


@kernel
def multiply_shared(board: Board, left: ndarray, panels: ndarray, out: ndarray) -> None:
    """`multiply` for all the rows, of which an idle core takes some."""
    _share_blocks(board, (left, panels, out))


@kernel
def add_transposed_product(
    left: ndarray,
    first: ndarray,
    second: ndarray,
    first_out: ndarray,
    second_out: ndarray,
    board: Board,
) -> None:
    """first_out += left.T @ first, and the same for `second`, in the precision of `left`."""
    precision = left.reshape(-1)
    for start in range(0, len(left), _TERMS_AT_ONCE):
        terms = slice(start, start + _TERMS_AT_ONCE)
        columns = pack(left[terms], precision).view(float32)
        first_panels, second_panels = pack(first[terms], precision), pack(second[terms], precision)
        for index in range(len(columns)):
            make_urgent_calls(board)
            row = index * PANEL_WIDTH
            words = columns[index].T[: len(first_out) - row]
            _multiply_words(words, first_panels, first_out[row:], True)
            _multiply_words(words, second_panels, second_out[row:], True)
