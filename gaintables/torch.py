"""A gain table as a differentiable PyTorch module. It reads the same `cells` as the kernel."""

from typing import TYPE_CHECKING

import numpy as np

from gaintables.errors import GaintablesError, import_extra
from gaintables.runtime.cells import DIRECTORY, HEADER_WORDS, PATCH_HEADER_WORDS, ROW_WORDS, Axis
from gaintables.storage.opening import NameOrPath
from gaintables.table import Table
from gaintables.table.loading import as_table

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:
    torch = import_extra("torch", "torch")
    Tensor = torch.Tensor


class GainTable(torch.nn.Module):
    """A continuous table's gain, differentiable in ξ and γ. It has no parameters.

    Args:
        table: A continuous table, or its shipped name or path.
    """

    cells: Tensor

    def __init__(self, table: Table | NameOrPath) -> None:
        super().__init__()
        loaded = as_table(table)
        if not isinstance(loaded, Table):
            raise GaintablesError(
                f"{loaded.name} is a binary gain, a step whose gradient is 0 wherever it exists: "
                f"train through the gain that it rounds, its `continuous` table ({loaded.continuous.name})"
            )
        self.name = loaded.name
        self._xi_axis, self._gamma_axis = _bounds(loaded.xi_axis), _bounds(loaded.gamma_axis)
        self._row_words = int(loaded.cells[ROW_WORDS])
        self._directory = int(loaded.cells[DIRECTORY]) if loaded.patches else None
        # As integers, the table follows the module's device but escapes `half()`.
        self.register_buffer("cells", torch.tensor(loaded.cells), persistent=False)

    def extra_repr(self) -> str:
        return repr(self.name)

    def forward(self, xi: Tensor, gamma: Tensor) -> Tensor:
        """Look up the gain. Beyond the grid it is the gain at the edge, with a gradient of 0.

        Args:
            xi: A priori SNRs, as linear power ratios.
            gamma: A posteriori SNRs, likewise. They broadcast with `xi`.

        Returns:
            The linear gains, in float32 unless an SNR is float64. A NaN stays NaN.
        """
        row, u = _locate(xi, *self._xi_axis)
        column, v = _locate(gamma, *self._gamma_axis)
        position = HEADER_WORDS + row * self._row_words + 2 * column
        if self._directory is not None:
            patch = self._read(self._directory + (position >> 1))
            patched = patch > 0
            rows, columns = (torch.where(patched, self._read_floats(patch, k), 1) for k in range(2))
            (row, u), (column, v) = _subdivide(u, rows), _subdivide(v, columns)
            inside = patch + PATCH_HEADER_WORDS + 2 * (row * (columns.int() + 1) + column)
            position = torch.where(patched, inside, position)
        g00, g10, g01, g11 = (self._read_floats(position, k).abs() for k in range(4))  # signs mark patches
        rise = g10 - g00
        return g00 + rise * u + (g01 - g00 + (g11 - g01 - rise) * u) * v

    def _read(self, position: Tensor, offset: int = 0) -> Tensor:
        return self.cells[offset:].index_select(0, position.reshape(-1)).reshape(position.shape)

    def _read_floats(self, position: Tensor, offset: int) -> Tensor:
        return self._read(position, offset).view(torch.float32)


def _bounds(axis: Axis) -> tuple[float, float, int, int]:
    """The arguments of `_locate`, as Python numbers, which a compiler takes as constants."""
    first, last, shift = axis.header()
    low, high = np.array([first, last], np.int32).view(np.float32).tolist()
    return low, high, int(first), shift


def _locate(snr: Tensor, low: float, high: float, first_bits: int, shift: int) -> tuple[Tensor, Tensor]:
    """The cell that a float32's top bits name, and the SNR's fraction of it, which carries the gradient."""
    snr = snr.to(torch.promote_types(snr.dtype, torch.float32)).clamp(low, high)
    top_bits = snr.detach().float().nan_to_num(low).view(torch.int32) >> shift
    start, end = ((bits << shift).view(torch.float32) for bits in (top_bits, top_bits + 1))
    return top_bits - (first_bits >> shift), (snr - start) / (end - start)


def _subdivide(fraction: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Which of `count` equal parts a fraction falls in, and its fraction of that part."""
    position = fraction * count
    part = position.detach().nan_to_num(0).int()
    return part, position - part
