"""The orthonormal real FFT of one frame, in vectors.

FFT libraries fill their vectors with many frames, and take a microsecond and a heap allocation for the lone
frame that a live block completes. Here the frame itself fills them (Bailey's four steps): its pairs of
samples are a complex matrix, whose columns are transformed side by side, rotated, transposed and transformed
again. Real and imaginary parts lie in separate planes of a scratch array.
"""

import math
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.internals.compiling import inlined, shared
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    keep_apart,
    keep_loops_rolled,
    load,
    padded,
    repeat,
    store,
)
from gaintables.runtime.internals.shuffles import evens, odds, reverse, transpose, zip_high, zip_low
from gaintables.runtime.internals.structs import IntegerMatrix, Struct, Vector

MARGIN = WIDTH  # floats that are read or written past both ends of a spectrum's parts, and after a frame
TRANSPOSE, COPY_ROWS = 0, 1


def fast_size(length: int) -> int:
    """The first even size from `length` on whose prime factors are 2, 3 and 5."""
    return next(size for size in count(length + length % 2, 2) if math.prod(_radices(size)) == size)


def _radices(length: int) -> list[int]:
    radices = []
    for radix in 4, 2, 3, 5:
        while length % radix == 0:
            radices.append(radix)
            length //= radix
    return radices


def _cost(half: int, rows: int) -> int:
    """Roughly, of a complex transform as a matrix of that many rows."""
    sides = (rows, half // rows), (half // rows, rows)
    return sum(a * padded(b) * (4 + sum(4 if r == 4 else 2 * r for r in _radices(a))) for a, b in sides)


def _turns(fraction: Any) -> Any:
    return np.exp(-2j * np.pi * fraction)


def _planes(values: np.ndarray) -> Floats:
    """The real parts and then the imaginary parts, with every dimension padded to whole vectors."""
    planes = aligned_zeros(2, *map(padded, values.shape))
    planes[:, *map(slice, values.shape)] = values.real, values.imag
    return planes.ravel()


class Fft(Struct, frozen=True):
    """The constants of one `fast_size`."""

    size: int
    scratch_size: int
    scale: float
    plane: int  # floats from a real part in the scratch array to its imaginary part
    steps: IntegerMatrix  # a radix, TRANSPOSE or COPY_ROWS, and the last three arguments of its function
    twiddles: Vector
    folds: Vector  # between the complex transform and the real one

    def __init__(self, size: int) -> None:
        half = size // 2
        rows = min((n for n in range(1, math.isqrt(half) + WIDTH) if half % n == 0), key=partial(_cost, half))
        columns = half // rows
        height, width = padded(rows), padded(columns)
        tables, steps = [_planes(_turns(np.outer(range(rows), range(columns)) / half))], []

        def transform_columns(length: int, span: int) -> None:
            for radix in _radices(length):
                group, output, term = np.ogrid[: length // radix, :radix, : 1 if radix == 4 else radix]
                steps.append((radix, length // radix, span, sum(map(len, tables)) // 2))
                factors = _turns(output * (group / length + term / radix))
                tables.append(factors.astype(np.complex64).ravel().view(np.float32))
                length, span = length // radix, span * radix

        if columns != width:
            steps.append((COPY_ROWS, rows, columns, width))
        transform_columns(rows, width)
        steps.append((TRANSPOSE, height, width, 0))
        transform_columns(columns, height)
        if rows != height:
            steps.append((COPY_ROWS, columns, height, rows))
        plane = height * width + 2 * MARGIN
        super().__init__(
            size=size,
            scratch_size=MARGIN + 4 * plane,
            scale=size**-0.5,
            plane=plane,
            steps=np.array(steps, np.int32),
            twiddles=np.concatenate(tables, out=aligned_zeros(sum(map(len, tables)))),
            folds=_planes(-1j * _turns(np.arange(half + 1) / size)),
        )


@shared
def forward(fft: Fft, frame: Floats, real: Floats, imag: Floats, scratch: Floats) -> None:
    """Bins 0 to size/2, with zeros up to a whole vector."""
    keep_loops_rolled()
    half, plane = fft.size // 2, fft.plane
    for k in range(0, half, WIDTH):
        a, b = load(frame, 2 * k), load(frame, 2 * k + WIDTH)
        _put(scratch, MARGIN + k, plane, (evens(a, b), odds(a, b)))
    at = _complex_fft(fft, scratch)
    z_real, z_imag = scratch[at:], scratch[at + plane :]
    z_real[half], z_imag[half] = z_real[0], z_imag[0]
    _fold(fft, z_real, z_imag, real, imag, np.float32(1), fft.scale * np.float32(0.5))
    store(real, half + 1, repeat(0))
    store(imag, half + 1, repeat(0))


@shared
def inverse(fft: Fft, real: Floats, imag: Floats, frame: Floats, scratch: Floats) -> None:
    """The reverse of `forward`. Exchanging real and imaginary parts turns the complex transform round."""
    keep_loops_rolled()
    half, plane = fft.size // 2, fft.plane
    imag[0] = imag[half] = 0
    z_real, z_imag = scratch[MARGIN + plane :], scratch[MARGIN:]
    _fold(fft, real, imag, z_real, z_imag, np.float32(-1), fft.scale)
    at = _complex_fft(fft, scratch)
    for k in range(0, half, WIDTH):
        b, a = _get(scratch, at + k, plane)
        store(frame, 2 * k, zip_low(a, b))
        store(frame, 2 * k + WIDTH, zip_high(a, b))


@inlined
def _fold(
    fft: Fft, real: Floats, imag: Floats, to_real: Floats, to_imag: Floats, sign: float, scale: float
) -> None:
    """X[k] = (Z[k] + Z*[M−k]) + t[k]·(Z[k] − Z*[M−k]), with t conjugated if `sign` is −1, for M = size/2."""
    half, folds = fft.size // 2, fft.folds
    for k in range(0, half + 1, WIDTH):
        mirror = half - k - (WIDTH - 1)
        a, b, c, d = load(real, k), load(imag, k), reverse(load(real, mirror)), reverse(load(imag, mirror))
        t_real, t_imag = _get(folds, k, len(folds) // 2)
        x, y = _times((a - c, b + d), (t_real, t_imag * sign))
        store(to_real, k, (a + c + x) * scale)
        store(to_imag, k, (b - d + y) * scale)


@shared
def _complex_fft(fft: Fft, scratch: Floats) -> int:
    """Transform the values at MARGIN. Returns the position of the result."""
    keep_loops_rolled()
    here, there = MARGIN, MARGIN + 2 * fft.plane
    for index in range(len(fft.steps)):
        row = fft.steps[np.uintp(index)]
        kind, sizes = row[0], (fft.plane, np.intp(row[1]), np.intp(row[2]), np.intp(row[3]))
        source, target = scratch[np.uintp(here) :], scratch[np.uintp(there) :]
        if kind == 4:
            _radix_4(source, target, fft.twiddles, *sizes)
        elif kind == TRANSPOSE:
            _transpose(source, target, fft.twiddles, *sizes)
        elif kind == COPY_ROWS:
            _copy_rows(source, target, *sizes)
        else:
            _any_radix(source, target, fft.twiddles, np.intp(kind), *sizes)
        here, there = there, here
    return here


@shared
def _radix_4(
    source: Floats, target: Floats, twiddles: Floats, plane: int, groups: int, span: int, first: int
) -> None:
    """A pass of Stockham's algorithm, over `groups` of `span` floats."""
    keep_apart()
    apart, at, to, group_end = groups * span, 0, 0, span
    while at < apart:
        even_sum, even_gap = _butterfly(_get(source, at, plane), _get(source, at + 2 * apart, plane))
        odd_sum, (x, y) = _butterfly(_get(source, at + apart, plane), _get(source, at + 3 * apart, plane))
        y0, y2 = _butterfly(even_sum, odd_sum)
        y1, y3 = (even_gap[0] + y, even_gap[1] - x), (even_gap[0] - y, even_gap[1] + x)
        if at >= span:  # the first group's factors are 1
            y1 = _times(y1, _twiddle(twiddles, first + 1))
            y2 = _times(y2, _twiddle(twiddles, first + 2))
            y3 = _times(y3, _twiddle(twiddles, first + 3))
        _put(target, to, plane, y0)
        _put(target, to + span, plane, y1)
        _put(target, to + 2 * span, plane, y2)
        _put(target, to + 3 * span, plane, y3)
        at, to = at + WIDTH, to + WIDTH
        if at == group_end:
            to, group_end, first = to + 3 * span, group_end + span, first + 4


@shared
def _any_radix(
    source: Floats,
    target: Floats,
    twiddles: Floats,
    radix: int,
    plane: int,
    groups: int,
    span: int,
    first: int,
) -> None:
    """`_radix_4` for the rarer radices. Each output is a plain sum of its terms."""
    keep_apart()
    if radix == 2:  # as constants, so that the sums unroll
        _sum_terms(source, target, twiddles, 2, plane, groups, span, first)
    elif radix == 3:
        _sum_terms(source, target, twiddles, 3, plane, groups, span, first)
    else:
        _sum_terms(source, target, twiddles, 5, plane, groups, span, first)


@inlined
def _sum_terms(
    source: Floats,
    target: Floats,
    twiddles: Floats,
    radix: int,
    plane: int,
    groups: int,
    span: int,
    first: int,
) -> None:
    apart, at, to, group_end = groups * span, 0, 0, span
    while at < apart:
        for output in range(radix):
            x = y = repeat(0)
            for term in range(radix):
                a, b = _get(source, at + term * apart, plane)
                real, imag = _twiddle(twiddles, first + output * radix + term)
                x, y = x + a * real - b * imag, y + a * imag + b * real
            _put(target, to + output * span, plane, (x, y))
        at, to = at + WIDTH, to + WIDTH
        if at == group_end:
            to, group_end, first = to + (radix - 1) * span, group_end + span, first + radix * radix


@shared
def _transpose(
    source: Floats, target: Floats, twiddles: Floats, plane: int, height: int, width: int, first: int
) -> None:
    """Multiply the matrix by its twiddle factors, and transpose it."""
    keep_apart()
    for k in range(0, height * width, WIDTH):
        _put(source, k, plane, _times(_get(source, k, plane), _get(twiddles, 2 * first + k, height * width)))
    for row in range(0, height, WIDTH):
        for column in range(0, width, WIDTH):
            at, to = row * width + column, column * height + row
            _transpose_square(source, at, width, target, to, height)
            _transpose_square(source, at + plane, width, target, to + plane, height)


@shared
def _transpose_square(source: Floats, at: int, width: int, target: Floats, to: int, height: int) -> None:
    keep_apart()
    transpose(source, at, width, target, to, height)


@shared
def _copy_rows(source: Floats, target: Floats, plane: int, rows: int, stride: int, new_stride: int) -> None:
    """In order, so that each row overwrites what the one before it spilt."""
    keep_apart()
    keep_loops_rolled()
    for row in range(rows):
        for k in range(0, min(stride, new_stride), WIDTH):
            _put(target, row * new_stride + k, plane, _get(source, row * stride + k, plane))


# A vector of complex numbers is a pair of vectors.


@inlined
def _get(planes: Floats, at: int, plane: int) -> Any:
    return load(planes, at), load(planes, at + plane)


@inlined
def _put(planes: Floats, at: int, plane: int, z: Any) -> None:
    store(planes, at, z[0])
    store(planes, at + plane, z[1])


@inlined
def _butterfly(a: Any, b: Any) -> Any:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _twiddle(twiddles: Floats, index: int) -> Any:
    return twiddles[np.uintp(2 * index)], twiddles[np.uintp(2 * index + 1)]


@inlined
def _times(z: Any, w: Any) -> Any:
    return z[0] * w[0] - z[1] * w[1], z[0] * w[1] + z[1] * w[0]
