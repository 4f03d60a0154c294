"""Named numbers, arrays and methods that cross into compiled code as one pointer.

numba unpacks a tuple of ten arrays in 2 µs, which is half the cost of enhancing a block. Its `structref` does
not serve: it needs the reference-counting runtime, and compiles an accessor for each field that Python reads.
"""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_args, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr, make_concrete_template, signature
from numba.extending import NativeValue, models, register_model, unbox
from numba.np.numpy_support import as_dtype
from numpy.typing import NDArray

Vector = Annotated[NDArray[np.float32], types.float32[::1]]
Matrix = Annotated[NDArray[np.float32], types.float32[:, ::1]]
ComplexMatrix = Annotated[NDArray[np.complex64], types.complex64[:, ::1]]
Integers = Annotated[NDArray[np.int32], types.int32[::1]]
Addresses = Annotated[NDArray[np.int64], types.int64[::1]]
IntegerMatrix = Annotated[NDArray[np.int32], types.int32[:, ::1]]
Constants = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]

Function = TypeVar("Function", bound=Callable[..., Any])

_WORD = ir.IntType(64)
_NUMBERS = {int: types.int64, bool: types.int64, float: types.float32, type(None): types.none}


class _Field(NamedTuple):
    word: int
    kind: Any  # numba's type; for a method, its signature
    hint: Any  # Python's
    layout: Any  # of an array: its dtype, its dimensions and that it is contiguous


def virtual(function: Function) -> Function:
    """Declare a method, with the types of its annotations, that subclasses define with `@compiled`.

    Compiled code calls it through a pointer. A caller is so compiled once for all subclasses, and a
    subclass's code only when an instance is made.
    """
    vars(function)["is_virtual"] = True
    return function


class Struct:
    """Subclasses annotate their fields, which then read the same in Python and in compiled code.

    A number takes one 64-bit word, an array its address and shape, and a struct or a method its address.
    Inherited fields come first, so a subclass can stand in for its base.
    """

    _fields: ClassVar[dict[str, _Field]] = {}
    _methods: ClassVar[dict[str, _Field]] = {}
    _word_count: ClassVar[int] = 0
    _is_frozen: ClassVar[bool] = False
    _numba_type_: ClassVar[Any]
    address: int  # an `entry_point` takes it in place of the struct, which saves looking it up

    def __init_subclass__(cls, frozen: bool = False) -> None:
        cls._fields, cls._methods, cls._numba_type_ = dict(cls._fields), dict(cls._methods), _StructType(cls)
        cls._is_frozen |= frozen
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if name not in cls._fields and name not in Struct.__annotations__:
                kind = _numba_type(hint)
                ndim = getattr(kind, "ndim", 0)
                layout = ndim and (as_dtype(kind.dtype), ndim, True)
                cls._fields[name] = _Field(cls._word_count, kind, hint, layout)
                cls._word_count += 1 + ndim
        for name, function in vars(cls).items():
            if getattr(function, "is_virtual", False):
                *arguments, result = map(_numba_type, get_type_hints(function, include_extras=True).values())
                cls._methods[name] = _Field(cls._word_count, result(*arguments), None, None)
                cls._word_count += 1

    def __init__(self, **values: Any) -> None:
        """Fields that are left out are zero or empty."""
        words = np.zeros(self._word_count, np.int64)
        numbers = {int: words, bool: words, float: words.view(np.float32)[::2]}
        vars(self).update(_words=words, _numbers=numbers, address=words.ctypes.data)
        for name, value in values.items():
            self._set(name, value)
        for name, method in self._methods.items():
            words[method.word] = _address_of(self._numba_type_, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_frozen:
            raise AttributeError(f"streams share a {type(self).__name__}, so it cannot be changed")
        self._set(name, value)

    def _set(self, name: str, value: Any) -> None:
        word, kind, hint, layout = self._fields[name]
        if layout:
            if (value.dtype, value.ndim, value.flags.c_contiguous) != layout:
                raise TypeError(f"{name} must be {kind}")
            self._words[word : word + 1 + value.ndim] = value.ctypes.data, *value.shape
        elif hint in _NUMBERS:
            self._numbers[hint][word] = value
            return
        elif isinstance(value, hint):
            self._words[word] = value.address
        else:
            raise TypeError(f"{name} must be {kind}")
        vars(self)[name] = value  # keeps the memory alive

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields or self._fields[name].hint not in _NUMBERS:
            raise AttributeError(name)
        return self._numbers[self._fields[name].hint].item(self._fields[name].word)

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} holds addresses, so it cannot be copied")


def _numba_type(hint: Any) -> Any:
    return get_args(hint)[1] if get_args(hint) else _NUMBERS.get(hint) or hint._numba_type_


@cache
def _address_of(kind: Any, name: str) -> int:
    """Of a method's machine code, which this compiles or loads."""
    struct = kind.struct
    owner, declared = next(base for base in struct.__mro__ if name in vars(base)), struct._methods[name].kind
    dispatcher, arguments = vars(owner)[name], (owner._numba_type_, *declared.args)
    dispatcher.compile(declared.return_type(*arguments))
    result = dispatcher.overloads[arguments]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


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
        if method := kind.struct._methods.get(name):
            bound = signature(method.kind.return_type, *method.kind.args, recvr=kind)
            return types.BoundFunction(make_concrete_template(name, _caller(method.word), [bound]), kind)
        return kind.struct._fields[name].kind


@cache
def _caller(word: int) -> str:
    """numba's key for a call to the method whose address is in that word."""

    @lower_builtin(key := f"Struct.method{word}", _StructType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        convention, kinds = context.call_conv, (call_types.return_type, call_types.args)
        pointer = convention.get_function_type(*kinds).as_pointer()
        function = builder.load(_word(builder, arguments[0], word, pointer))
        status, result = convention.call_function(builder, function, *kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return key


@unbox(_StructType)
def _unbox(_: Any, struct: Any, call: Any) -> Any:
    builder, python = call.builder, call.pyapi
    is_address = builder.icmp_unsigned("==", python.get_type(struct), python.get_c_object("PyLong_Type"))
    pointer = cgutils.alloca_once(builder, python.voidptr)
    with builder.if_else(is_address) as (given, looked_up):
        with given:
            builder.store(python.long_as_voidptr(struct), pointer)
        with looked_up:
            address = python.object_getattr_string(struct, "address")
            builder.store(python.long_as_voidptr(address), pointer)
            python.decref(address)
    return NativeValue(builder.bitcast(builder.load(pointer), _WORD.as_pointer()))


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
    array, item_size = context.make_array(kind)(context, builder), _WORD(as_dtype(kind.dtype).itemsize)
    strides = [builder.mul(shape[1], item_size), item_size] if kind.ndim == 2 else [item_size]
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_StructType)
def _set(context: Any, builder: Any, call_types: Any, arguments: Any, name: str) -> None:
    word, kind, _, _ = call_types.args[0].struct._fields[name]
    value = context.cast(builder, arguments[1], call_types.args[1], kind)
    builder.store(value, _word(builder, arguments[0], word, value.type))
