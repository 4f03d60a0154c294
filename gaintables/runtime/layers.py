"""The steps of a fitted model that have weights. Each reads rows of `parts`, and writes from `out` on."""

from typing import Any

import numpy as np

from gaintables.runtime.internals.compiling import inlined
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    Lanes,
    bits_of,
    from_bits,
    has_wide_registers,
    keep_loops_rolled,
    load,
    load_quads,
    repeat,
    store,
    to_float,
    truncate,
)
from gaintables.runtime.internals.structs import IntegerMatrix
from gaintables.runtime.kernel import bilinear

# A table's weights start with each axis's scale, offset and last position, and the words in a row of cells.
TABLE_HEADER = 8
LINEAR_GROUP = 4  # `linear` reads its inputs this many at a time


@inlined
def _part(parts: IntegerMatrix, index: int) -> tuple[Any, Any, Any]:
    row = parts[np.uintp(index)]
    return np.intp(row[0]), np.intp(row[1]), np.intp(row[2])


@inlined
def sum_tables(
    parts: IntegerMatrix,
    first: int,
    end: int,
    weights: Floats,
    scratch: Floats,
    out: int,
    width: int,
    cells_at: int,
) -> None:
    """A part is a table: its operands x and y, and its weights. It takes two passes, as a lookup does."""
    keep_loops_rolled()
    at = cells_at
    for index in range(first, end):
        x_at, y_at, table = _part(parts, index)
        header = weights[np.uintp(table) :]
        x_axis, y_axis = (header[0], header[1], header[2]), (header[3], header[4], header[5])
        row_words = np.int32(header[6])
        for k in range(0, width, WIDTH):
            (row, u), (column, v) = (
                _locate(x_axis, load(scratch, x_at + k)),
                _locate(y_axis, load(scratch, y_at + k)),
            )
            store(scratch, at, from_bits(row * row_words + (column << 2) + (table + TABLE_HEADER)))
            store(scratch, at + WIDTH, u)
            store(scratch, at + 2 * WIDTH, v)
            at += 3 * WIDTH
    for k in range(0, width, WIDTH):
        total = repeat(0)
        for index in range(end - first):
            at = cells_at + 3 * (index * width + k)
            cell = load_quads(weights, bits_of(load(scratch, at)))
            total = total + bilinear(cell, load(scratch, at + WIDTH), load(scratch, at + 2 * WIDTH))
        store(scratch, out + k, total)


@inlined
def _locate(axis: Any, value: Lanes) -> tuple[Lanes, Lanes]:
    """The cell along an axis, and the fraction of it."""
    scale, offset, last = axis
    place = min(max(value * scale + offset, 0), last)
    cell = truncate(place)
    return cell, place - to_float(cell)


@inlined
def linear(parts: IntegerMatrix, first: int, end: int, weights: Floats, scratch: Floats, out: int) -> None:
    """A banded matrix product. A part is a vector of results: its first input, their count, its weights."""
    keep_loops_rolled()
    for index in range(first, end):
        i, count, at = _part(parts, index)
        stop = i + count
        s0 = s1 = s2 = s3 = repeat(0)  # four sums hide the latency of an addition
        while i < stop:
            s0 = s0 + load(weights, at) * scratch[np.uintp(i)]
            s1 = s1 + load(weights, at + WIDTH) * scratch[np.uintp(i + 1)]
            s2 = s2 + load(weights, at + 2 * WIDTH) * scratch[np.uintp(i + 2)]
            s3 = s3 + load(weights, at + 3 * WIDTH) * scratch[np.uintp(i + 3)]
            i, at = i + LINEAR_GROUP, at + LINEAR_GROUP * WIDTH
        store(scratch, out + (index - first) * WIDTH, (s0 + s1) + (s2 + s3))


@inlined
def dense(
    parts: IntegerMatrix,
    weights: Floats,
    matrix: int,
    bias: int,
    scratch: Floats,
    out: int,
    channels: int,
    width: int,
) -> None:
    """A layer across channels, with the bands in the lanes. A part gives an input channel's place."""
    keep_loops_rolled()
    channel = 0
    while channel < channels:
        # As many channels at once as the registers hold.
        count = 8 if has_wide_registers() and channel + 8 <= channels else 4 if channel + 4 <= channels else 1
        for k in range(0, width, WIDTH):
            at, column = channel * width + k, matrix + channel
            if count == 1:
                total = load(weights, bias + at)
                for i in range(len(parts)):
                    total = (
                        total
                        + load(scratch, _part(parts, i)[0] + k) * weights[np.uintp(column + i * channels)]
                    )
                store(scratch, out + at, total)
                continue
            low = _load_four(weights, bias + at, width)
            if count == 4:
                for i in range(len(parts)):
                    low = _add_four(
                        low, load(scratch, _part(parts, i)[0] + k), weights, column + i * channels
                    )
            else:
                high = _load_four(weights, bias + at + 4 * width, width)
                for i in range(len(parts)):
                    x, row = load(scratch, _part(parts, i)[0] + k), column + i * channels
                    low, high = _add_four(low, x, weights, row), _add_four(high, x, weights, row + 4)
                _store_four(scratch, out + at + 4 * width, width, high)
            _store_four(scratch, out + at, width, low)
        channel += count


@inlined
def _load_four(array: Floats, at: int, stride: int) -> Any:
    return (
        load(array, at),
        load(array, at + stride),
        load(array, at + 2 * stride),
        load(array, at + 3 * stride),
    )


@inlined
def _store_four(array: Floats, at: int, stride: int, sums: Any) -> None:
    store(array, at, sums[0])
    store(array, at + stride, sums[1])
    store(array, at + 2 * stride, sums[2])
    store(array, at + 3 * stride, sums[3])


@inlined
def _add_four(sums: Any, x: Lanes, weights: Floats, at: int) -> Any:
    return (
        sums[0] + x * weights[np.uintp(at)],
        sums[1] + x * weights[np.uintp(at + 1)],
        sums[2] + x * weights[np.uintp(at + 2)],
        sums[3] + x * weights[np.uintp(at + 3)],
    )
