"""A caller's array read straight from NumPy's C struct, so that compiled code can check it.

The same checks in Python, with numba's unpacking, cost as much as enhancing a short block. One
compilation also serves all sample types.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from gaintables.runtime.internals.compiling import inlined
from gaintables.runtime.internals.structs import array_at

_WORD = ir.IntType(64)
# Byte positions in PyObject and PyArrayObject, and the flags of numpy/ndarraytypes.h.
_TYPE, _DATA, _NDIM, _SHAPE, _, _, _DTYPE, _FLAGS = range(
    object.__basicsize__ - 8, object.__basicsize__ + 56, 8
)
PACKED, WRITEABLE = 0x0101, 0x0400  # PACKED is C-contiguous and aligned
ARRAY_TYPE = id(np.ndarray)


class _AnyObject(types.Type):
    pass


ANY_OBJECT = _AnyObject("AnyObject")


@register_model(_AnyObject)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _AnyObject) -> None:
        super().__init__(manager, kind, _WORD)


@unbox(_AnyObject)
def _unbox(_: Any, value: Any, call: Any) -> Any:
    return NativeValue(call.builder.ptrtoint(value, _WORD))


@intrinsic
def _id(_: Any, value: Any) -> Any:
    return types.int64(value), lambda context, builder, signature, arguments: arguments[0]


def _reader(kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], context.get_value_type(kind).as_pointer()))

    return intrinsic(lambda _, address: (kind(types.int64), emit))


_word_at, _int_at = _reader(types.int64), _reader(types.int32)


@inlined
def describe(value: Any, array_type: int, flags: int) -> tuple[int, int, int, int, int]:
    """An array's data address, `id` of its dtype, dimensions, rows and columns (1 for a vector).

    All are zero unless `value` is exactly of `array_type`, has those flags, and is a vector or a matrix.
    """
    at = _id(value)
    if _word_at(at + _TYPE) == array_type and _int_at(at + _FLAGS) & flags == flags:
        ndim, shape = np.int64(_int_at(at + _NDIM)), _word_at(at + _SHAPE)
        if 1 <= ndim <= 2:
            columns = _word_at(shape + 8) if ndim == 2 else 1
            return _word_at(at + _DATA), _word_at(at + _DTYPE), ndim, _word_at(shape), columns  # type: ignore[return-value]
    return 0, 0, 0, 0, 0


@intrinsic
def bytes_at(_: Any, address: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        return array_at(context, builder, signature.return_type, data, [arguments[1]])

    return types.uint8[::1](types.int64, types.int64), emit


@intrinsic
def view_from(_: Any, array: Any, dtype: Any, index: Any) -> Any:
    """`array.view(dtype)[index:]`, unchecked and of no stated length. numba's takes a second to compile."""
    kind = dtype.dtype[::1]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        data = builder.bitcast(data, context.get_data_type(kind.dtype).as_pointer())
        return array_at(context, builder, kind, builder.gep(data, [arguments[2]]), [_WORD(0)])

    return kind(array, dtype, types.intp), emit
