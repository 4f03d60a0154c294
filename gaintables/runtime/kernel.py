"""The lookup kernel: a vector of gains from a vector of SNR pairs. `cells.py` gives the layout."""

from typing import Any

import numpy as np

from gaintables.runtime.cells import FLOOR, GAMMA_AXIS, HEADER_WORDS, IS_BINARY, ROW_WORDS, XI_AXIS, Cells
from gaintables.runtime.compiling import inlined
from gaintables.runtime.lanes import Lanes, any_of, bits_of, is_nan, load_quads, to_float, truncate, where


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
    return c0 + c1 * u + (c2 + c3 * u) * v


@inlined
def gain_at(cells: Cells, header: Any, xi: Lanes, gamma: Lanes) -> Lanes:
    xi_axis, gamma_axis, row_words, is_binary, floor = header
    _, row, u = _locate(xi_axis, xi)
    gamma, column, v = _locate(gamma_axis, gamma)
    position = row * row_words + HEADER_WORDS
    if is_binary:
        lower, lower_slope, upper, upper_slope = load_quads(cells, position)
        return where((gamma < lower + lower_slope * u) | (gamma >= upper + upper_slope * u), 1, floor)

    position = position + (column << 2)
    cell = load_quads(cells, position)
    patched = is_nan(cell[0])
    if any_of(patched):  # rare: only ridges are patched
        rows, columns = where(patched, cell[2], 1), where(patched, cell[3], 1)
        u, v = u * rows, v * columns
        row, column = truncate(u), truncate(v)
        u, v = u - to_float(row), v - to_float(column)
        position = where(patched, bits_of(cell[1]), position) + ((row * truncate(columns) + column) << 2)
        cell = load_quads(cells, position)
    return bilinear(cell, u, v)
