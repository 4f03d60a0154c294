"""The grid, and the packing of a table into the one array that the lookup kernel reads.

`cells` is a header and then four float32 per cell, in rows of constant ξ, viewed as int32:

    gain        c0, c1, c2, c3      gain = c0 + c1·u + (c2 + c3·u)·v at fractions (u, v) of the cell
    patched     NaN, start, p, q    the cell is a p × q grid of gain cells from position `start`
    thresholds  a, b, c, d          lower = a + b·u, upper = c + d·u; one cell per row
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Cells = NDArray[np.int32]

MANTISSA_BITS = 23
# Positions in the header. An axis is three words: its first and last float32, and the bits within a cell.
XI_AXIS, GAMMA_AXIS, ROW_WORDS, IS_BINARY, FLOOR, LENGTH, HEADER_WORDS = 0, 3, 6, 7, 8, 9, 16


@dataclass(frozen=True)
class Axis:
    """Nodes from 2**low to 2**high, 2**bits of them evenly spaced in each octave.

    A float32's exponent and top mantissa bits are then its cell, and the other bits its fraction of the cell.
    """

    low: int
    high: int
    bits: int

    @property
    def cells(self) -> int:
        return (self.high - self.low) << self.bits

    @property
    def nodes(self) -> NDArray[np.float64]:
        octave, step = np.divmod(np.arange(self.cells + 1), 1 << self.bits)
        return np.ldexp(1 + step / (1 << self.bits), self.low + octave)

    def header(self) -> tuple[int, int, int]:
        first, end = np.ldexp(np.float32(1), [self.low, self.high]).view(np.int32)
        return first, end - 1, MANTISSA_BITS - self.bits


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """Zeros that start on a 64-byte cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def expand(nodes: NDArray[np.floating], out: NDArray[np.float32]) -> None:
    """Write the bilinear coefficients of the cells between `nodes` (..., p + 1, q + 1) to flat `out`."""
    step = np.diff(nodes, axis=-2)
    corner = nodes[..., :-1, :]
    coefficients = corner[..., :-1], step[..., :-1], np.diff(corner), np.diff(step)
    np.stack(coefficients, axis=-1, out=out.reshape(*coefficients[0].shape, 4))


def pack_gains(
    xi: Axis, gamma: Axis, gains: ArrayLike, patches: Iterable[tuple[ArrayLike, ArrayLike]] = ()
) -> Cells:
    """Pack the gains at the nodes, and patches: pairs of cell indices (n, 2) and gains (n, p + 1, q + 1)."""
    fine = [(np.asarray(indices), np.asarray(nodes, np.float32)) for indices, nodes in patches]
    start = HEADER_WORDS + 4 * xi.cells * gamma.cells
    floats = aligned_zeros(start + sum(4 * nodes[:, 1:, 1:].size for _, nodes in fine))
    coarse = floats[HEADER_WORDS:start].reshape(xi.cells, gamma.cells, 4)
    expand(np.asarray(gains, np.float32), coarse)
    for indices, nodes in fine:
        count, p, q = nodes[:, 1:, 1:].shape
        starts = start + 4 * p * q * np.arange(count + 1, dtype=np.int32)
        expand(nodes, floats[start : starts[-1]])
        coarse[*indices.T] = np.nan, 0, p, q
        coarse.view(np.int32)[*indices.T, 1] = starts[:-1]
        start = starts[-1]
    return _finish(floats, xi, gamma, row_words=4 * gamma.cells)


def pack_thresholds(xi: Axis, gamma: Axis, lower: ArrayLike, upper: ArrayLike, floor: float) -> Cells:
    """Pack a gain that is 1 where γ < lower or γ ≥ upper, else `floor`.

    A threshold is (xi.cells, 2): its values at both ends of each cell, which are equal if it is infinite.
    """
    floats = aligned_zeros(HEADER_WORDS + 4 * xi.cells)
    lines = floats[HEADER_WORDS:].reshape(xi.cells, 2, 2)
    lines[:, 0], lines[:, 1] = lower, upper
    lines[..., 1] = np.subtract(
        lines[..., 1], lines[..., 0], out=np.zeros((xi.cells, 2)), where=np.isfinite(lines).all(axis=-1)
    )
    floats[FLOOR] = floor
    floats.view(np.int32)[IS_BINARY] = 1
    return _finish(floats, xi, gamma, row_words=4)


def _finish(floats: NDArray[np.float32], xi: Axis, gamma: Axis, row_words: int) -> Cells:
    cells = floats.view(np.int32)
    cells[:IS_BINARY] = *xi.header(), *gamma.header(), row_words
    cells[LENGTH] = len(cells)
    cells.flags.writeable = False
    return cells
