"""Named numbers and arrays that cross into compiled code as one pointer.

numba unpacks a tuple of ten arrays in 2 µs, which is half the cost of enhancing a block.
"""

from typing import Annotated, Any, ClassVar, NamedTuple, get_args, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox
from numba.np.numpy_support import as_dtype
from numpy.typing import NDArray

Vector = Annotated[NDArray[np.float32], types.float32[::1]]
Matrix = Annotated[NDArray[np.float32], types.float32[:, ::1]]
ComplexMatrix = Annotated[NDArray[np.complex64], types.complex64[:, ::1]]
Integers = Annotated[NDArray[np.int32], types.int32[::1]]
IntegerMatrix = Annotated[NDArray[np.int32], types.int32[:, ::1]]
Constants = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]

_WORD = ir.IntType(64)
_NUMBERS = {int: types.int64, bool: types.int64, float: types.float32}


class _Field(NamedTuple):
    word: int
    kind: Any  # numba's type
    hint: Any  # Python's
    layout: Any  # of an array: its dtype, its dimensions and that it is contiguous


class Struct:
    """Subclasses annotate their fields, which then read the same in Python and in compiled code.

    A number takes one 64-bit word, an array its address and shape, and a nested struct its address.
    """

    _fields: ClassVar[dict[str, _Field]]
    _word_count: ClassVar[int]
    _numba_type_: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        cls._fields, cls._word_count, cls._numba_type_ = {}, 0, _StructType(cls)
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if not name.startswith("_"):
                kind = get_args(hint)[1] if get_args(hint) else _NUMBERS.get(hint) or hint._numba_type_
                ndim = getattr(kind, "ndim", 0)
                cls._fields[name] = _Field(
                    cls._word_count, kind, hint, ndim and (as_dtype(kind.dtype), ndim, True)
                )
                cls._word_count += 1 + ndim

    def __init__(self, **values: Any) -> None:
        """Fields that are left out are zero or empty."""
        words = np.zeros(self._word_count, np.int64)
        numbers = {int: words, bool: words, float: words.view(np.float32)[::2]}
        vars(self).update(_words=words, _numbers=numbers, _address=words.ctypes.data)
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        word, kind, hint, layout = self._fields[name]
        if layout:
            if (value.dtype, value.ndim, value.flags.c_contiguous) != layout:
                raise TypeError(f"{name} must be {kind}")
            self._words[word : word + 1 + value.ndim] = value.ctypes.data, *value.shape
        elif hint in _NUMBERS:
            self._numbers[hint][word] = value
            return
        else:
            self._words[word] = value._address
        vars(self)[name] = value  # keeps the memory alive

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields or self._fields[name].hint not in _NUMBERS:
            raise AttributeError(name)
        return self._numbers[self._fields[name].hint].item(self._fields[name].word)

    def __reduce__(self) -> Any:
        raise TypeError("a stream points into its own memory and cannot be copied: make a new one")


class _StructType(types.Type):
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(struct.__name__)


@register_model(_StructType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _StructType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: _StructType, name: str) -> Any:
        return kind.struct._fields[name].kind


@unbox(_StructType)
def _unbox(_: Any, struct: Any, call: Any) -> Any:
    address = call.pyapi.object_getattr_string(struct, "_address")
    pointer = call.pyapi.long_as_voidptr(address)
    call.pyapi.decref(address)
    return NativeValue(call.builder.bitcast(pointer, _WORD.as_pointer()))


def _word(builder: Any, struct: Any, index: int, content: Any) -> Any:
    return builder.bitcast(builder.gep(struct, [_WORD(index)]), content.as_pointer())


@lower_getattr_generic(_StructType)
def _get(context: Any, builder: Any, struct_type: _StructType, struct: Any, name: str) -> Any:
    word, kind, _, _ = struct_type.struct._fields[name]
    if not isinstance(kind, types.Array):
        return builder.load(_word(builder, struct, word, context.get_value_type(kind)))
    data = builder.load(_word(builder, struct, word, context.get_data_type(kind.dtype).as_pointer()))
    shape = [builder.load(_word(builder, struct, word + 1 + i, _WORD)) for i in range(kind.ndim)]
    return array_at(context, builder, kind, data, shape)


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A contiguous array, of one or two dimensions, in memory that something else owns."""
    array, item_size = context.make_array(kind)(context, builder), _WORD(kind.dtype.bitwidth // 8)
    strides = [builder.mul(shape[1], item_size), item_size] if kind.ndim == 2 else [item_size]
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_StructType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    word, kind, _, _ = signature.args[0].struct._fields[name]
    value = context.cast(builder, arguments[1], signature.args[1], kind)
    builder.store(value, _word(builder, arguments[0], word, value.type))
