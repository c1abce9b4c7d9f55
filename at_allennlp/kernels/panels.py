"""Products of a few rows with one matrix that is used many times.

BLAS copies its right operand into a cache-friendly layout at every call. In a recurrence, with ten
rows on the left, that copy costs as much as the product. Here it is made once, by `pack`.
"""

from typing import Any

import numpy
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from at_allennlp.kernels.compiler import kernel

# A tile is six rows of two vector registers: twelve sums, which even AVX2 holds in registers.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
PANEL_WIDTH = 32 if "+avx512f" in _FEATURES else 16


@intrinsic(prefer_literal=True)
def _multiply_tile(
    typing_context: Any, height: Any, left: Any, row: Any, panel: Any, out: Any, column: Any
) -> Any:
    """out[row : row + height, column : column + PANEL_WIDTH] = left[row : row + height] @ panel"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first_row, first_column = arguments[2], arguments[5]
        vector = ir.VectorType(ir.FloatType(), PANEL_WIDTH)
        lanes = ir.Constant(ir.VectorType(ir.IntType(32), PANEL_WIDTH), None)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{PANEL_WIDTH}f32"
        )

        def array(position: int) -> Any:
            return context.make_array(signature.args[position])(
                context, builder, arguments[position]
            )

        def address(matrix: Any, i: Any, j: Any, kind: Any) -> Any:
            offset = builder.add(builder.mul(i, builder.extract_value(matrix.shape, 1)), j)
            return builder.bitcast(builder.gep(matrix.data, [offset]), kind.as_pointer())

        left_array, panel_array, out_array = array(1), array(3), array(4)
        rows = [builder.add(first_row, cgutils.intp_t(i)) for i in range(height.literal_value)]
        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(panel_array.shape, 0)) as loop:
            weights_address = address(panel_array, loop.index, cgutils.intp_t(0), vector)
            weights = builder.load(weights_address, align=4)
            for i, total in zip(rows, sums, strict=True):
                scalar = builder.load(address(left_array, i, loop.index, ir.FloatType()))
                first = builder.insert_element(
                    ir.Constant(vector, None), scalar, cgutils.int32_t(0)
                )
                repeated = builder.shuffle_vector(first, first, lanes)
                updated = builder.call(multiply_add, [repeated, weights, builder.load(total)])
                builder.store(updated, total)
        for i, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(out_array, i, first_column, vector), align=4)

    return types.void(height, left, types.intp, panel, out, types.intp), generate


@kernel
def pack(matrix: numpy.ndarray) -> numpy.ndarray:
    """Cut a (depth, columns) matrix into (panels, depth, PANEL_WIDTH), filled out with zeros."""
    depth, columns = matrix.shape
    count = -(-columns // PANEL_WIDTH)
    size = count * depth * PANEL_WIDTH
    # Start on a cache line, so that no vector load straddles two.
    memory = numpy.zeros(size + 16, numpy.float32)
    skip = (64 - numpy.intp(memory.ctypes.data) % 64) // 4
    panels = memory[skip : skip + size].reshape(count, depth, PANEL_WIDTH)
    for index in range(count):
        block = matrix[:, index * PANEL_WIDTH : (index + 1) * PANEL_WIDTH]
        if block.shape[1] == PANEL_WIDTH:  # a loop of constant length is unrolled
            for k in range(depth):
                for j in range(PANEL_WIDTH):
                    panels[index, k, j] = block[k, j]
        else:
            panels[index, :, : block.shape[1]] = block
    return panels


@kernel
def multiply(left: numpy.ndarray, rows: int, panels: numpy.ndarray, out: numpy.ndarray) -> None:
    """out[:rows] = left[:rows] @ the packed matrix. `out` is as wide as all panels together."""
    for index in range(len(panels)):
        panel, column, row = panels[index], index * PANEL_WIDTH, 0
        while row < rows:
            # Under four rows a tile waits on its own sums, so 8 is 4 + 4 rather than 6 + 2.
            remaining = rows - row
            height = remaining // 2 if 6 < remaining < 10 else min(remaining, 6)
            if height == 6:
                _multiply_tile(6, left, row, panel, out, column)
            elif height == 5:
                _multiply_tile(5, left, row, panel, out, column)
            elif height == 4:
                _multiply_tile(4, left, row, panel, out, column)
            elif height == 3:
                _multiply_tile(3, left, row, panel, out, column)
            elif height == 2:
                _multiply_tile(2, left, row, panel, out, column)
            else:
                _multiply_tile(1, left, row, panel, out, column)
            row += height
