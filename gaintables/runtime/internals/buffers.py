"""A caller's array of any sample type as its bytes, so that one compilation serves all types."""

from typing import Any

from numba import types
from numba.extending import NativeValue, intrinsic, register_model, unbox

from gaintables.runtime.internals.structs import array_at


class _AnyArray(types.Type):
    """A contiguous array in one or two dimensions."""


ANY_ARRAY = _AnyArray("AnyArray")
_BYTES = types.uint8[::1]
register_model(_AnyArray)(lambda manager, _: manager.lookup(_BYTES))


@unbox(_AnyArray)
def _unbox(_: Any, array: Any, call: Any) -> Any:
    context, builder = call.context, call.builder
    found = context.make_array(types.uint8[:, ::1])(context, builder)
    call.pyapi.numba_array_adaptor(array, builder.bitcast(found._getpointer(), call.pyapi.voidptr))
    return NativeValue(
        array_at(context, builder, _BYTES, found.data, [builder.mul(found.nitems, found.itemsize)])
    )


@intrinsic
def bytes_of(_: Any, array: Any) -> Any:
    return _BYTES(array), lambda context, builder, signature, arguments: arguments[0]
