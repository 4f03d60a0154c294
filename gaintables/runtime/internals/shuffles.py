"""Rearranging the lanes of vectors."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gaintables.runtime.internals.lanes import WIDTH

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_LANES = range(WIDTH)


def _pick(builder: Any, a: Any, b: Any, order: Iterable[int]) -> Any:
    """Lanes from `a`, numbered from 0, and `b`, numbered from WIDTH."""
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), list(order)))


def _picker(order: Iterable[int]) -> Any:
    lanes = list(order)
    return intrinsic(
        lambda _, a, b: (a(a, b), lambda _, builder, __, args: _pick(builder, args[0], args[1], lanes))
    )


evens, odds = (_picker(range(first, 2 * WIDTH, 2)) for first in (0, 1))
# The reverse of those two: the first and the second half of a0, b0, a1, b1...
zip_low, zip_high = (_picker(first + i // 2 + i % 2 * WIDTH for i in _LANES) for first in (0, WIDTH // 2))


@intrinsic
def reverse(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda _, builder, __, args: _pick(builder, args[0], args[0], reversed(_LANES))


@intrinsic
def transpose(_: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, new_stride: Any) -> Any:
    """Copy a square of WIDTH rows between positions in two float32 arrays, transposed. Unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointers(array: Any, start: Any, stride: Any) -> list[Any]:
            data = context.make_array(source)(context, builder, array).data
            positions = (builder.add(start, builder.mul(stride, stride.type(i))) for i in _LANES)
            return [builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer()) for at in positions]

        rows = [builder.load(pointer, align=4) for pointer in pointers(*arguments[:3])]
        for bit in (1 << shift for shift in range(WIDTH.bit_length() - 1)):  # swap it between row and lane
            low = [i + WIDTH - bit if i & bit else i for i in _LANES]
            rows = [
                _pick(builder, rows[row & ~bit], rows[row | bit], (i + (row & bit) for i in low))
                for row in _LANES
            ]
        for row, pointer in zip(rows, pointers(*arguments[3:]), strict=True):
            builder.store(row, pointer, align=4)

    return types.none(*[source, types.intp, types.intp] * 2), emit
