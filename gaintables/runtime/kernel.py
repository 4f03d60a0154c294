"""The lookup kernel: a vector of gains from a vector of SNR pairs. `cells.py` gives the layout."""

from typing import Any

import numpy as np

from gaintables.runtime.cells import FLOOR, GAMMA_AXIS, HEADER_WORDS, IS_BINARY, ROW_WORDS, XI_AXIS, Cells
from gaintables.runtime.internals.compiling import inlined, shared
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    Lanes,
    any_of,
    bits_of,
    from_bits,
    is_nan,
    load,
    load_quads,
    multiply_add,
    on_stack,
    repeat,
    single,
    store,
    to_float,
    total,
    truncate,
    where,
)

_RUN = 256  # bins
_RUN_WORDS = 3 * _RUN


@inlined
def read_header(cells: Cells) -> Any:
    """Read once, outside the loop: the compiler cannot know that writing gains leaves the header alone."""
    floor = np.int32(cells[FLOOR]).view(np.float32)
    return (
        _read_axis(cells, XI_AXIS),
        _read_axis(cells, GAMMA_AXIS),
        cells[ROW_WORDS],
        cells[IS_BINARY],
        floor,
    )


@inlined
def _read_axis(cells: Cells, at: int) -> Any:
    first, last, shift = np.int32(cells[at]), np.int32(cells[at + 1]), cells[at + 2]
    return first.view(np.float32), last.view(np.float32), first, shift, np.float32(1) / np.float32(1 << shift)


@inlined
def _locate(axis: Any, snr: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The SNR clamped to the axis (NaN to its start), its cell, and its fraction of that cell."""
    first, last, first_bits, shift, scale = axis
    snr = min(max(snr, first), last)
    offset = bits_of(snr) - first_bits
    return snr, offset >> shift, to_float(offset & ((1 << shift) - 1)) * scale


@inlined
def bilinear(coefficients: Any, u: Lanes, v: Lanes) -> Lanes:
    c0, c1, c2, c3 = coefficients
    return multiply_add(multiply_add(c3, u, c2), v, multiply_add(c1, u, c0))


@inlined
def _find_cell(header: Any, xi: Lanes, gamma: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The cell's position and the fractions (u, v) of it; for a binary table, v is γ itself."""
    xi_axis, gamma_axis, row_words, is_binary, _ = header
    _, row, u = _locate(xi_axis, xi)
    gamma, column, v = _locate(gamma_axis, gamma)
    position = row * row_words + HEADER_WORDS
    return (position, u, gamma) if is_binary else (position + (column << 2), u, v)


@inlined
def _read_cell(cells: Cells, header: Any, position: Lanes, u: Lanes, v: Lanes) -> Lanes:
    _, _, _, is_binary, floor = header
    cell = load_quads(cells, position)
    if is_binary:
        lower, lower_slope, upper, upper_slope = cell
        return where(
            (v < multiply_add(lower_slope, u, lower)) | (v >= multiply_add(upper_slope, u, upper)), 1, floor
        )
    patched = is_nan(cell[0])
    if any_of(patched):  # rare: only ridges are patched
        rows, columns = where(patched, cell[2], 1), where(patched, cell[3], 1)
        u, v = u * rows, v * columns
        row, column = truncate(u), truncate(v)
        u, v = u - to_float(row), v - to_float(column)
        patch = where(patched, bits_of(cell[1]), position)
        cell = load_quads(cells, patch + ((row * truncate(columns) + column) << 2))
    return bilinear(cell, u, v)


@inlined
def gain_of_bin(cells: Cells, header: Any, xi: float, gamma: float) -> float:
    position, u, v = _find_cell(header, single(xi), single(gamma))
    return total(_read_cell(cells, header, position, u, v))


@shared
def gains_of_vectors(cells: Cells, xi: Floats, gamma: Floats, out: Floats, count: int) -> bool:
    """Fill `count` bins of `out`, in whole vectors; say whether every SNR was a number and not negative."""
    header = read_header(cells)
    found = on_stack(_RUN_WORDS)
    invalid = repeat(0)
    # Two short loops, unlike one long one, let the CPU overlap many loads from the table: a third faster.
    for start in range(0, count, _RUN):
        length = min(_RUN, count - start)
        for k in range(0, length, WIDTH):
            x, g = load(xi, start + k), load(gamma, start + k)
            invalid = where((x >= 0) & (g >= 0), invalid, 1)
            position, u, v = _find_cell(header, x, g)
            store(found, k, from_bits(position))
            store(found, k + _RUN, u)
            store(found, k + 2 * _RUN, v)
        for k in range(0, length, WIDTH):
            position, u, v = bits_of(load(found, k)), load(found, k + _RUN), load(found, k + 2 * _RUN)
            store(out, start + k, _read_cell(cells, header, position, u, v))
    return not any_of(invalid > 0)
