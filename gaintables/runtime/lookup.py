"""The kernel's interfaces: numbers and arrays, from compiled code and from Python."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import TypingError, from_dtype, types
from numba.extending import overload, register_jitable
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError
from gaintables.runtime.cells import HEADER_WORDS, IS_BINARY, LENGTH, Cells
from gaintables.runtime.internals.compiling import compiled, entry_point, inlined
from gaintables.runtime.internals.lanes import WIDTH, Floats
from gaintables.runtime.kernel import gain_of_bin, gains_of_vectors, read_header

_FLOAT32 = np.dtype(np.float32)
_STRIDES = {_FLOAT32: (4,), np.dtype(np.float64): (8,)}  # of the SNRs that the kernel reads in place
_NOT_CELLS = "lookup's first argument is a table's `cells`"
_BUFFER_BINS = 8192  # converted inputs stay in the second-level cache


def lookup(cells: Cells, xi: ArrayLike, gamma: ArrayLike, out: np.ndarray | None = None) -> Floats:
    """Look up gains inside `@numba.njit`, where it allocates nothing and needs no GIL.

    An SNR beyond the grid reads as the grid's edge, and NaN or a negative one as its lower edge.

    Args:
        cells: A table's `cells`.
        xi: The a priori SNR as a linear power ratio: a number or an array.
        gamma: The a posteriori SNR, likewise.
        out: For arrays, a float array of their shape to fill.

    Returns:
        For two numbers, the linear gain. For arrays, nothing in compiled code and the gains in Python.
    """
    if not (isinstance(cells, np.ndarray) and cells.dtype == np.int32 and cells.strides == (4,)):
        raise GaintablesError(_NOT_CELLS)
    _check_whole(cells)
    return _look_up(cells, xi, gamma, out)[0]


@register_jitable(forceinline=True)
def _check_whole(cells: Cells) -> None:
    """The kernel trusts the header, so any other array would lead it astray."""
    if len(cells) <= HEADER_WORDS or cells[LENGTH] != len(cells):
        raise GaintablesError(_NOT_CELLS)


def look_up_checked(cells: Cells, xi: ArrayLike, gamma: ArrayLike, out: Floats | None = None) -> Floats:
    """`lookup` that refuses NaN and negative SNRs."""
    gain, valid = _look_up(cells, xi, gamma, out)
    if not valid:
        raise GaintablesError(
            "xi or gamma holds NaN or a negative value: they are linear power ratios, "
            "so convert decibels with 10 ** (db / 10)"
        )
    return gain


@inlined
def _fill_bins(cells: Cells, xi: Any, gamma: Any, out: Any, start: int = 0) -> bool:
    header = read_header(cells, cells[IS_BINARY] != 0)
    valid = True
    for k in range(start, len(out)):
        valid &= (xi[k] >= 0) & (gamma[k] >= 0)
        out[k] = gain_of_bin(cells, header, xi[k], gamma[k])
    return valid


@inlined
def _fill_vectors(cells: Cells, xi: Floats, gamma: Floats, out: Floats) -> bool:
    whole = len(out) - len(out) % WIDTH
    return gains_of_vectors(cells, xi, gamma, out, whole) & _fill_bins(cells, xi, gamma, out, whole)


@compiled
def _fill(cells: Cells, xi: Floats, gamma: Floats, out: Floats) -> bool:
    return _fill_vectors(cells, xi, gamma, out)


@cache
def _compiled_fill(snr_type: np.dtype) -> Callable[..., bool]:
    cells, snrs = (types.Array(kind, 1, "C", readonly=True) for kind in (types.int32, from_dtype(snr_type)))
    return entry_point(_fill, cells, snrs, snrs, types.float32[::1])


def _is_plain(array: Any, dtype: np.dtype) -> bool:
    return type(array) is np.ndarray and array.dtype == dtype and array.strides == _STRIDES.get(dtype)


def _look_up(cells: Cells, xi: Any, gamma: Any, out: Any) -> tuple[Any, bool]:
    """The gains, and whether every SNR was valid."""
    dtype = xi.dtype if type(xi) is np.ndarray else _FLOAT32
    if _is_plain(xi, dtype) and _is_plain(gamma, dtype) and len(xi) == len(gamma):
        fill = _compiled_fill(dtype)
        if out is None:
            out = np.empty(len(xi), _FLOAT32)
            return out, fill(cells, xi, gamma, out)
        fits = _is_plain(out, _FLOAT32) and len(out) == len(xi) and out.flags.writeable
        if fits and not (np.may_share_memory(out, xi) or np.may_share_memory(out, gamma)):
            return out, fill(cells, xi, gamma, out)

    if out is not None and not (isinstance(out, np.ndarray) and out.dtype.kind == "f"):
        raise GaintablesError("`out` must be an array of floats")
    # Beyond float32's range is beyond the grid anyway.
    with np.errstate(over="ignore", under="ignore"), _chunks(xi, gamma, out) as chunks:
        gain, valid = chunks.operands[2], True
        for chunk in chunks:
            valid &= _compiled_fill(_FLOAT32)(cells, *chunk)
    return (gain[()] if out is None else out), valid


def _chunks(xi: Any, gamma: Any, out: Any) -> np.nditer:
    """Broadcast and convert, a cache-sized contiguous piece at a time."""
    layouts: Any = [["readonly", "contig", "aligned"]] * 2 + [["writeonly", "contig", "aligned", "allocate"]]
    try:
        return np.nditer(
            [xi, gamma, out],
            ["external_loop", "buffered", "grow_inner", "zerosize_ok", "copy_if_overlap"],
            layouts,
            op_dtypes=[_FLOAT32] * 3,
            casting="same_kind",
            buffersize=_BUFFER_BINS,
        )
    except (TypeError, ValueError) as error:
        raise GaintablesError(
            f"xi and gamma must be real numbers that broadcast together, and to a writable `out`: {error}"
        ) from None


@inlined
def _extent(array: Any) -> tuple[int, int]:
    """The addresses of the lowest and highest element."""
    low = high = int(np.intp(array.ctypes.data))
    for axis in range(array.ndim):
        span = array.strides[axis] * (array.shape[axis] - 1)
        low, high = low + min(span, 0), high + max(span, 0)
    return low, high


@inlined
def _extents_meet(a: Any, b: Any) -> bool:
    (a_low, a_high), (b_low, b_high) = _extent(a), _extent(b)
    return a_low <= b_high and b_low <= a_high


@inlined
def _overwrites(out: Any, snr: Any) -> bool:
    """Whether filling `out` could change an SNR that is still to be read. `out` may be `snr` itself."""
    stride, gap = out.strides[0], np.intp(snr.ctypes.data) - np.intp(out.ctypes.data)
    if stride == snr.strides[0] and stride and (gap == 0 or gap % stride):
        return False
    return _extents_meet(out, snr)


@inlined
def _lies_among(out: Any, snr: Any) -> bool:
    """`_overwrites` for any dimensions, by their extents alone."""
    is_itself = out.ctypes.data == snr.ctypes.data and out.strides == snr.strides
    return not is_itself and _extents_meet(out, snr)


@overload(lookup, strict=False)
def _lookup_in_compiled_code(cells: Any, xi: Any, gamma: Any, out: Any = None) -> Any:
    if not (
        isinstance(cells, types.Array) and (cells.dtype, cells.ndim, cells.layout) == (types.int32, 1, "C")
    ):
        raise TypingError(_NOT_CELLS)

    def one_bin(cells: Cells, xi: Any, gamma: Any, out: Any = None) -> float:
        _check_whole(cells)
        return gain_of_bin(cells, read_header(cells, cells[IS_BINARY] != 0), xi, gamma)

    are_numbers = all(isinstance(snr, (types.Float, types.Integer)) for snr in (xi, gamma))
    if are_numbers and out in (None, types.none):
        return one_bin
    arrays = xi, gamma, out
    if not all(isinstance(array, types.Array) and array.ndim == xi.ndim > 0 for array in arrays):
        raise TypingError("lookup takes two numbers, or the arrays xi, gamma and out of one shape")
    if not isinstance(out.dtype, types.Float):
        raise TypingError("`out` must be an array of floats")

    def row_by_row(cells: Cells, xi: Any, gamma: Any, out: Any = None) -> None:
        if not xi.shape == gamma.shape == out.shape:
            raise ValueError("xi, gamma and out must have one shape")
        if out.size and (_lies_among(out, xi) or _lies_among(out, gamma)):
            raise ValueError("`out` partly overlaps xi or gamma")
        for row in range(len(out)):
            lookup(cells, xi[row], gamma[row], out[row])

    packed = all(array.dtype in types.real_domain and array.layout == "C" for array in arrays)
    fill = _fill_vectors if packed and out.dtype == types.float32 else _fill_bins

    def one_row(cells: Cells, xi: Any, gamma: Any, out: Any = None) -> None:
        if not len(xi) == len(gamma) == len(out):
            raise ValueError("xi, gamma and out must have one shape")
        if len(out) > 1 and (_overwrites(out, xi) or _overwrites(out, gamma)):
            raise ValueError("`out` partly overlaps xi or gamma")
        _check_whole(cells)
        fill(cells, xi, gamma, out)

    return one_row if xi.ndim == 1 else row_by_row
