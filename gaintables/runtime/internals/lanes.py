"""Short vectors as a numba type, so that a per-bin loop is vectorised by construction.

They are generic LLVM vectors, which LLVM lowers to whatever the CPU has. Arithmetic, comparisons,
`min` and `max` work as on numbers, and a number beside a vector takes the vector's type.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from gaintables.runtime.internals.structs import array_at

WIDTH = 16  # one AVX-512 register; as two of AVX2 it is no slower than 8. Stored models are multiples of it
Lanes: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float32]

_ELEMENTS = {types.float32: ir.FloatType(), types.int32: ir.IntType(32), types.boolean: ir.IntType(1)}
_INT = ir.IntType(32)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


class LanesType(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Lanes({element}, {width})")

    def of(self, element: Any) -> "LanesType":
        return LanesType(element, self.width)

    @property
    def llvm(self) -> Any:
        return ir.VectorType(_ELEMENTS[self.element], self.width)


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.llvm)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    """`value` as `lanes`: itself if it is a vector, else repeated."""
    if isinstance(kind, LanesType):
        return value
    element = context.cast(builder, value, kind, lanes.element)
    vector = builder.insert_element(lanes.llvm(ir.Undefined), element, _INT(0))
    return _shuffle(builder, vector, vector, [0] * lanes.width)


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Make a two-argument `function` work on vectors; `emit(builder, is_float, a, b)` writes its code."""

    @type_callable(function)
    def _type(_: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            lanes = _lanes_among(a, b)
            return lanes.of(result) if lanes and result else lanes

        return typer

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _lanes_among(*signature.args)
        a, b = (
            _spread(context, builder, *pair, lanes) for pair in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, lanes.element == types.float32, a, b)

    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *pair)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-adds and, unlike fastmath, leaves NaN handling alone.
    return lambda builder, is_float, a, b: (
        getattr(builder, "f" + name)(a, b, flags=["contract"]) if is_float else getattr(builder, name)(a, b)
    )


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, is_float, a, b: (builder.fcmp_ordered if is_float else builder.icmp_signed)(
        symbol, a, b
    )


def _choice(symbol: str) -> Callable[..., Any]:
    # A NaN in `a` fails the comparison, and so yields `b`.
    return lambda builder, is_float, a, b: builder.select(_comparison(symbol)(builder, is_float, a, b), a, b)


for _function, _name in [
    (operator.add, "add"),
    (operator.sub, "sub"),
    (operator.mul, "mul"),
    (operator.truediv, "div"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.lshift, "shl"),
    (operator.rshift, "ashr"),
]:
    _define(_function, _arithmetic(_name))
for _function, _name in (operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">="):
    _define(_function, _comparison(_name), types.boolean)
_define(min, _choice("<"))
_define(max, _choice(">"))
_define(np.maximum, _choice(">"))  # for formulas that NumPy runs too


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    lanes = _lanes_among(a, b) or condition.of(types.float32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = (_spread(context, builder, arguments[i], signature.args[i], lanes) for i in (1, 2))
        return builder.select(arguments[0], *choices)

    return lanes(condition, a, b), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, fused if the CPU can. Unlike the operators, it rounds alike in one lane and in many."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(a.llvm, [a.llvm] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{a.width}f32")
        return builder.call(function, arguments)

    return a(a, b, c), emit


@intrinsic
def square_root(_: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(x.llvm, [x.llvm])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{x.width}f32"), arguments
        )

    return x(x), emit


@intrinsic
def has_wide_registers(_: Any) -> Any:
    """Whether a vector is one register of the CPU that this is compiled for, so that many fit at once."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, _, features = context.codegen().magic_tuple()
        return ir.IntType(1)("+avx512f" in features)

    return types.boolean(), emit


def _alternate(first: int) -> Any:
    """Every other lane of two vectors, end to end."""
    order = list(range(first, 2 * WIDTH, 2))
    return intrinsic(
        lambda _, a, b: (a(a, b), lambda _, builder, __, args: _shuffle(builder, args[0], args[1], order))
    )


def _repeater(width: int) -> Any:
    lanes = LanesType(types.float32, width)

    def repeat(_: Any, value: Any) -> Any:
        return lanes(value), lambda context, builder, _, args: _spread(
            context, builder, args[0], value, lanes
        )

    return intrinsic(repeat)


def _converter(instruction: str, element: Any) -> Any:
    def convert(_: Any, source: Any) -> Any:
        lanes = source.of(element)
        return lanes(source), lambda _, builder, __, args: getattr(builder, instruction)(args[0], lanes.llvm)

    return intrinsic(convert)


def _reducer(emit: Callable[..., Any]) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        def fold(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector, half = arguments[0], lanes.width // 2
            while half:
                halves = (_shuffle(builder, vector, vector, list(range(i, i + half))) for i in (0, half))
                vector, half = emit(builder, lanes.element == types.float32, *halves), half // 2
            return builder.extract_element(vector, _INT(0))

        return lanes.element(lanes), fold

    return intrinsic(reduce)


repeat = _repeater(WIDTH)
single = _repeater(1)  # one lane: a lone bin runs the same code as a vector of them
evens, odds = _alternate(0), _alternate(1)
to_float = _converter("sitofp", types.float32)
truncate = _converter("fptosi", types.int32)
bits_of = _converter("bitcast", types.int32)
from_bits = _converter("bitcast", types.float32)
total = _reducer(_arithmetic("add"))
largest = _reducer(_choice(">"))


@intrinsic
def any_of(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = ir.IntType(condition.width)
        return builder.icmp_unsigned("!=", builder.bitcast(arguments[0], mask), mask(0))

    return types.boolean(condition), emit


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


def _is_packed(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """WIDTH values of a contiguous float array from flat position `index`, unchecked, as float32."""
    lanes = LanesType(types.float32, WIDTH)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(array.dtype), WIDTH)
        values = builder.load(_pointer(context, builder, array, arguments[0], arguments[1], stored), align=4)
        return values if array.dtype == types.float32 else builder.fptrunc(values, lanes.llvm)

    is_packed = array.dtype in types.real_domain and array.layout == "C"
    return (lanes(array, types.intp), emit) if is_packed else None


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(
            arguments[2], _pointer(context, builder, array, arguments[0], arguments[1], lanes.llvm), align=4
        )

    return (types.none(array, types.intp, lanes), emit) if _is_packed(array) and array.mutable else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line at flat position `index`, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _pointer(context, builder, array, arguments[0], arguments[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, into every level, data

    return types.none(array, types.intp), emit


@intrinsic(prefer_literal=True)
def on_stack(_: Any, size: Any) -> Any:
    """An array of a constant number of floats that lasts until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = cgutils.alloca_once(builder, ir.FloatType(), size.literal_value)
        pointer.align = 64
        return array_at(context, builder, types.float32[::1], pointer, [cgutils.intp_t(size.literal_value)])

    return types.float32[::1](size), emit


@intrinsic
def load_quads(_: Any, array: Any, index: Any) -> Any:
    """For each lane the four floats from position `index`, as four vectors.

    One 16-byte load per lane and a transposition take half the time of four gather instructions.
    """
    lanes, width = index.of(types.float32), index.width
    quad = ir.VectorType(ir.FloatType(), 4)

    def join(builder: Any, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        half = len(parts) // 2
        return _shuffle(
            builder, join(builder, parts[:half]), join(builder, parts[half:]), list(range(8 * half))
        )

    def weave(builder: Any, a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
        """`pattern` picks from a's (0 to 3) and b's (4 to 7) group of four, in every group."""
        order = [group + i % 4 + i // 4 * width for group in range(0, width, 4) for i in pattern]
        return _shuffle(builder, a, b, order)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        quads = []
        for lane in range(width):
            position = builder.zext(builder.extract_element(arguments[1], _INT(lane)), cgutils.intp_t)
            quads.append(
                builder.load(_pointer(context, builder, array, arguments[0], position, quad), align=4)
            )
        if width == 1:
            columns = [_shuffle(builder, quads[0], quads[0], [i]) for i in range(4)]
        else:
            rows = [join(builder, quads[i::4]) for i in range(4)]
            columns = []
            for halves in (0, 4, 1, 5), (2, 6, 3, 7):
                pair = weave(builder, rows[0], rows[1], halves), weave(builder, rows[2], rows[3], halves)
                columns += [weave(builder, *pair, (0, 1, 4, 5)), weave(builder, *pair, (2, 3, 6, 7))]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(lanes, 4)(array, index), emit


@intrinsic
def keep_apart(_: Any) -> Any:
    """Never inline the calling function: merged loops hoist more addresses than there are registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")

    return types.none(), emit


@intrinsic
def keep_loops_rolled(_: Any) -> Any:
    """For the calling function: unrolling a loop of a few vectors costs more time than it saves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.none(), emit
