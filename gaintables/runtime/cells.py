"""The grid, and the packing of a table into the one array that the lookup kernel reads.

`cells` is an int32 view of a header and float32 data, laid out so that one 16-byte load gives a whole cell.

    grid        For each row of cells (one step of ξ), the gains at its lower and upper edge, in pairs
                along γ. Neighbouring cells share a pair, which halves the cache lines that a loop touches.
                A cell whose first word has its sign bit set is patched.
    directory   Only if there are patches: for each pair of the grid, the position of that cell's patch.
    patch       Its numbers of rows and columns, and then pairs as in the grid.

A binary table has one cell for each row instead: the lower threshold, its rise, the upper one and its rise.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Cells = NDArray[np.int32]

MANTISSA_BITS = 23
# Positions in the header. An axis is three words: its first and last float32, and the bits within a cell.
XI_AXIS, GAMMA_AXIS = 0, 3
# A cell is at ORIGIN + row·ROW_WORDS + 2·column, where row and column are the top bits of ξ and γ.
ORIGIN, ROW_WORDS = 6, 7
DIRECTORY = 8  # the entry for the cell at a position is at DIRECTORY + position / 2
IS_BINARY, FLOOR, LENGTH, HEADER_WORDS = 9, 10, 11, 16
PATCH_HEADER_WORDS = 2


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
        """The bits of the first and last float32 on the axis, and how many of them lie within a cell."""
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
    grid = _pairs(gains)
    directory = np.zeros(grid.shape[:2], np.int32)
    packed_patches, start = [], HEADER_WORDS + grid.size + directory.size
    for indices, nodes in patches:
        pairs, (rows, columns) = _pairs(nodes), np.transpose(indices)
        count, p, q = len(pairs), pairs.shape[1], pairs.shape[2] - 1
        words = np.hstack([np.full((count, 2), (p, q), np.float32), pairs.reshape(count, -1)])
        grid[rows, columns, 0] = np.copysign(grid[rows, columns, 0], -1)
        directory[rows, columns] = start + words.shape[1] * np.arange(count)
        packed_patches.append(words)
        start += words.size
    parts = [grid, directory.view(np.float32), *packed_patches] if packed_patches else [grid]
    floats = aligned_zeros(HEADER_WORDS + sum(part.size for part in parts))
    np.concatenate([part.ravel() for part in parts], out=floats[HEADER_WORDS:])
    floats.view(np.int32)[DIRECTORY] = HEADER_WORDS // 2 + grid.size
    return _finish(floats, xi, gamma, row_words=grid[0].size, column_words=2)


def _pairs(nodes: ArrayLike) -> NDArray[np.float32]:
    """Nodes (..., p + 1, q + 1) as (..., p, q + 1, 2), with every sign bit clear, even that of −0."""
    gains = np.abs(np.asarray(nodes, np.float32))
    return np.stack([gains[..., :-1, :], gains[..., 1:, :]], axis=-1)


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
    return _finish(floats, xi, gamma, row_words=4, column_words=0)


def _finish(floats: NDArray[np.float32], xi: Axis, gamma: Axis, row_words: int, column_words: int) -> Cells:
    cells = floats.view(np.int32)
    first_row, first_column = (int(first) >> shift for first, _, shift in (xi.header(), gamma.header()))
    cells[:ORIGIN] = *xi.header(), *gamma.header()
    cells[ORIGIN] = HEADER_WORDS - first_row * row_words - first_column * column_words
    cells[ROW_WORDS], cells[LENGTH] = row_words, len(cells)
    cells.flags.writeable = False
    return cells
