"""The lookup kernel: a vector of gains from a vector of SNR pairs. `cells.py` gives the layout."""

from typing import NamedTuple

import numpy as np

from gaintables.runtime.cells import (
    DIRECTORY,
    FLOOR,
    GAMMA_AXIS,
    IS_BINARY,
    ORIGIN,
    PATCH_HEADER_WORDS,
    ROW_WORDS,
    XI_AXIS,
    Cells,
)
from gaintables.runtime.internals.compiling import inlined, shared
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    Lanes,
    any_of,
    bits_of,
    from_bits,
    load,
    load_quads,
    multiply_add,
    on_stack,
    prefetch,
    repeat,
    single,
    store,
    to_float,
    total,
    truncate,
    where,
)

Quads = tuple[Lanes, Lanes, Lanes, Lanes]

_LAG = 64  # bins between locating a cell and reading it
_RING = 2 * _LAG
_RING_WORDS = 3 * _RING
_PREFETCH_BINS = 512  # far enough ahead to cover a read from main memory
_ALL_BUT_SIGN = 0x7FFFFFFF


class AxisHeader(NamedTuple):
    first: np.float32
    last: np.float32
    shift: int
    scale: np.float32  # 2**-shift


class Header(NamedTuple):
    xi: AxisHeader
    gamma: AxisHeader
    origin: int
    row_words: int
    is_binary: bool
    floor: np.float32


@inlined
def read_header(cells: Cells, is_binary: bool) -> Header:
    """Read once, outside the loop: the compiler cannot know that writing gains leaves the header alone."""
    xi, gamma = _read_axis(cells, XI_AXIS), _read_axis(cells, GAMMA_AXIS)
    return Header(xi, gamma, cells[ORIGIN], cells[ROW_WORDS], is_binary, _read_float(cells, FLOOR))


@inlined
def _read_float(cells: Cells, at: int) -> np.float32:
    return np.int32(cells[at]).view(np.float32)


@inlined
def _read_axis(cells: Cells, at: int) -> AxisHeader:
    shift = cells[at + 2]
    scale = np.float32(1) / np.float32(1 << shift)
    return AxisHeader(_read_float(cells, at), _read_float(cells, at + 1), shift, scale)


@inlined
def _locate(axis: AxisHeader, snr: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The SNR clamped to the axis (NaN to its start), its top bits, and its fraction of the cell."""
    snr = min(max(snr, axis.first), axis.last)
    return snr, bits_of(snr) >> axis.shift, to_float(bits_of(snr) & ((1 << axis.shift) - 1)) * axis.scale


@inlined
def bilinear(coefficients: Quads, u: Lanes, v: Lanes) -> Lanes:
    """c0 + c1·u + (c2 + c3·u)·v"""
    c0, c1, c2, c3 = coefficients
    return multiply_add(multiply_add(c3, u, c2), v, multiply_add(c1, u, c0))


@inlined
def _find_cell(header: Header, xi: Lanes, gamma: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The cell's position and the fractions (u, v) of it; for a binary table, v is γ itself."""
    _, row, u = _locate(header.xi, xi)
    gamma, column, v = _locate(header.gamma, gamma)
    position = row * header.row_words + header.origin
    return (position, u, gamma) if header.is_binary else (position + (column << 1), u, v)


@inlined
def _enter_patches(
    cells: Cells, patched: Lanes, position: Lanes, u: Lanes, v: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """The position and fractions within the patch, for the lanes that have one."""
    patch = bits_of(load_quads(cells, (position >> 1) + cells[DIRECTORY])[0])
    shape = load_quads(cells, patch)
    rows, columns = where(patched, shape[0], 1), where(patched, shape[1], 1)
    u, v = u * rows, v * columns
    row, column = truncate(u), truncate(v)
    inside = patch + PATCH_HEADER_WORDS + ((row * (truncate(columns) + 1) + column) << 1)
    return where(patched, inside, position), u - to_float(row), v - to_float(column)


@inlined
def _read_cell(cells: Cells, header: Header, position: Lanes, u: Lanes, v: Lanes) -> Lanes:
    cell = load_quads(cells, position)
    if header.is_binary:
        lower, lower_rise, upper, upper_rise = cell
        passes = (v < multiply_add(lower_rise, u, lower)) | (v >= multiply_add(upper_rise, u, upper))
        return where(passes, 1, header.floor)
    patched = bits_of(cell[0]) < 0
    if any_of(patched):  # rare: only ridges are patched
        position, u, v = _enter_patches(cells, patched, position, u, v)
        cell = load_quads(cells, position)
    g00, g10, g01, g11 = cell
    g01 = from_bits(bits_of(g01) & _ALL_BUT_SIGN)  # its sign marks the next cell as patched
    return bilinear((g00, g10 - g00, g01 - g00, (g11 - g01) - (g10 - g00)), u, v)


@inlined
def gain_of_bin(cells: Cells, header: Header, xi: float, gamma: float) -> float:
    position, u, v = _find_cell(header, single(xi), single(gamma))
    return total(_read_cell(cells, header, position, u, v))


@shared
def gains_of_vectors(cells: Cells, xi: Floats, gamma: Floats, out: Floats, count: int) -> bool:
    """Fill `count` bins of `out`, in whole vectors; say whether every SNR was a number and not negative."""
    # A constant `is_binary` gives each kind of table a loop of its own, without the other's branches.
    if cells[IS_BINARY]:
        return _pipeline(cells, read_header(cells, True), xi, gamma, out, count)
    return _pipeline(cells, read_header(cells, False), xi, gamma, out, count)


@inlined
def _fetch_ahead(snrs: Floats, k: int) -> None:
    prefetch(snrs, k + _PREFETCH_BINS)
    if isinstance(snrs[k], np.float64):  # a vector of these spans two cache lines
        prefetch(snrs, k + _PREFETCH_BINS + WIDTH // 2)


@inlined
def _pipeline(cells: Cells, header: Header, xi: Floats, gamma: Floats, out: Floats, count: int) -> bool:
    """Read each cell some vectors after locating it, so that the CPU has many reads under way at once."""
    ring = on_stack(_RING_WORDS)
    invalid = repeat(0)
    for k in range(0, count + _LAG, WIDTH):
        if k < count:
            _fetch_ahead(xi, k)
            _fetch_ahead(gamma, k)
            x, g = load(xi, k), load(gamma, k)
            invalid = where((x >= 0) & (g >= 0), invalid, 1)
            position, u, v = _find_cell(header, x, g)
            at = 3 * (k & (_RING - 1))
            store(ring, at, from_bits(position))
            store(ring, at + WIDTH, u)
            store(ring, at + 2 * WIDTH, v)
        if k >= _LAG:
            at = 3 * ((k - _LAG) & (_RING - 1))
            position, u, v = bits_of(load(ring, at)), load(ring, at + WIDTH), load(ring, at + 2 * WIDTH)
            store(out, k - _LAG, _read_cell(cells, header, position, u, v))
    return not any_of(invalid > 0)
