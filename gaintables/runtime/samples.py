"""Between one channel of interleaved samples of any type, seen as bytes, and float32 at full scale ±1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaintables.runtime.internals.buffers import view_from
from gaintables.runtime.internals.compiling import compiled, inlined, shared
from gaintables.runtime.internals.lanes import Floats

Bytes = NDArray[np.uint8]

FLOAT32, INT16, FLOAT64, INT32, UINT8 = range(5)
DTYPES: tuple[np.dtype[Any], ...] = tuple(map(np.dtype, ["float32", "int16", "float64", "int32", "uint8"]))
ENCODINGS = {dtype: encoding for encoding, dtype in enumerate(DTYPES)}
SAMPLE_BYTES = tuple(dtype.itemsize for dtype in DTYPES)

# Between these magnitudes a frame's power neither overflows float32 nor becomes denormal, which is slow.
SMALLEST_SAMPLE, LARGEST_SAMPLE = 1e-15, 1e12


@inlined
def _decode(samples: Any, stride: int, middle: float, scale: float, out: Floats) -> int:
    bad = np.int32(0)
    for i in range(len(out)):
        value = (np.float32(samples[np.uintp(i * stride)]) - np.float32(middle)) * np.float32(scale)
        good = abs(value) <= np.float32(LARGEST_SAMPLE)
        bad = np.int32(bad + (not good))
        out[i] = value if good & (abs(value) >= np.float32(SMALLEST_SAMPLE)) else np.float32(0)
    return int(bad)


@compiled
def read(source: Bytes, encoding: int, first: int, stride: int, out: Floats) -> int:
    """Fill `out` from every `stride`-th sample. NaN, infinite and huge ones read as zero, and are counted."""
    if encoding == FLOAT32:
        return _decode(view_from(source, np.float32, first), stride, 0.0, 1.0, out)
    if encoding == INT16:
        return _decode(view_from(source, np.int16, first), stride, 0.0, 2.0**-15, out)
    if encoding == FLOAT64:
        return _decode(view_from(source, np.float64, first), stride, 0.0, 1.0, out)
    if encoding == INT32:
        return _decode(view_from(source, np.int32, first), stride, 0.0, 2.0**-31, out)
    return _decode(view_from(source, np.uint8, first), stride, 128.0, 2.0**-7, out)


@inlined
def _copy(values: Floats, stride: int, samples: Any) -> None:
    for i in range(len(values)):
        samples[np.uintp(i * stride)] = values[i]


@inlined
def _quantise(values: Floats, stride: int, middle: Any, scale: Any, samples: Any) -> None:
    for i in range(len(values)):
        value, top = np.rint(values[i] * scale), scale + middle - type(scale)(1)
        samples[np.uintp(i * stride)] = np.int32(min(max(value + middle, middle - scale), top))


@shared
def write(values: Floats, encoding: int, first: int, stride: int, target: Bytes) -> None:
    """The reverse of `read`. Integers are rounded and saturated."""
    if encoding == FLOAT32:
        _copy(values, stride, view_from(target, np.float32, first))
    elif encoding == INT16:
        _quantise(values, stride, np.float32(0), np.float32(2**15), view_from(target, np.int16, first))
    elif encoding == FLOAT64:
        _copy(values, stride, view_from(target, np.float64, first))
    elif encoding == INT32:
        _quantise(values, stride, 0.0, 2.0**31, view_from(target, np.int32, first))
    else:
        _quantise(values, stride, np.float32(128), np.float32(128), view_from(target, np.uint8, first))
