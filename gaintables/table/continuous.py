"""A continuous gain, bilinear between nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.runtime.cells import Axis, pack_gains
from gaintables.storage.container import Array, Attributes, Contents
from gaintables.storage.stored import frozen, split_header
from gaintables.table.base import MAX_CELLS, GainTable, axis_through

MAX_GAIN = 1e30  # sums of a few such gains still fit a float32


class Patches(NamedTuple):
    """Finer, evenly spaced p × q grids that take the place of n cells."""

    indices: np.ndarray  # (n, 2): each cell's row and column
    gains: np.ndarray  # (n, p + 1, q + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Table(GainTable):
    """A continuous gain over ξ and γ: an immutable value, made by `load` or `build`. Call it to look up."""

    name: str
    domain: str
    xi_axis: Axis
    gamma_axis: Axis
    gains: np.ndarray  # at the nodes: rows ξ, columns γ
    patches: Sequence[Patches] = ()
    notes: Attributes = field(default_factory=dict)

    kind = "continuous"

    def __post_init__(self) -> None:
        self._check_header()
        shape = self.xi_axis.cells, self.gamma_axis.cells
        if shape[0] * shape[1] + sum(fine[:, 1:, 1:].size for _, fine in self.patches) > MAX_CELLS:
            raise GaintablesError(f"a table is limited to {MAX_CELLS:,} cells: use a coarser grid")
        gains = _checked_gains(self.gains)
        if gains.shape != (shape[0] + 1, shape[1] + 1):
            raise GaintablesError(f"gains has the shape {gains.shape}: give one for each pair of nodes")
        patches = [Patches(frozen(indices, np.int32), _checked_gains(fine)) for indices, fine in self.patches]
        patches.sort(key=lambda patch: patch.gains.shape[1:])
        for indices, fine in patches:
            inside = indices.shape == (len(fine), 2) and ((indices >= 0) & (indices < shape)).all()
            if not inside or min(fine.shape[1:]) < 2:
                raise GaintablesError(
                    "a patch does not fit the grid: give it a cell and at least 2 × 2 gains"
                )
        cells = pack_gains(self.xi_axis, self.gamma_axis, gains, patches)
        self._set(gains=gains, patches=tuple(patches), cells=cells)

    def contents(self) -> Contents:
        arrays = {"gain": Array(self.gains, {"xi": self.xi_axis.nodes, "gamma": self.gamma_axis.nodes})}
        if self.patches:
            # All patches share two arrays, because opening an array takes HDF5 longer than reading it.
            rows, columns = np.concatenate([indices for indices, _ in self.patches]).T
            cells = rows * np.int32(self.gamma_axis.cells) + columns
            shapes = np.array([one.shape for _, fine in self.patches for one in fine], np.int32)
            gains = np.concatenate([fine.ravel() for _, fine in self.patches])
            arrays["patch_shape"] = Array(shapes, {"cell": cells, "axis": np.arange(2, dtype=np.int32)})
            arrays["patch_gain"] = Array(gains, {"cell": np.repeat(cells, shapes.prod(axis=1))})
        return Contents(self._attributes(), arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        name, domain, notes = split_header(contents.attributes)
        gain = contents.arrays["gain"]
        if list(gain.axes) != ["xi", "gamma"]:
            raise ValueError("the gain's axes are not xi and gamma")
        xi, gamma = map(axis_through, gain.axes.values())
        patches = _read_patches(contents, gamma) if "patch_shape" in contents.arrays else ()
        return cls(name, domain, xi, gamma, gain.values, patches, notes)


def _read_patches(contents: Contents, gamma: Axis) -> list[Patches]:
    shapes, gains = contents.arrays["patch_shape"], contents.arrays["patch_gain"].values
    indices = np.stack(np.divmod(shapes.axes["cell"], gamma.cells), axis=1)
    starts = np.cumsum([0, *shapes.values.prod(axis=1)])
    runs = [0, *np.flatnonzero(np.diff(shapes.values, axis=0).any(axis=1)) + 1, len(indices)]
    return [
        Patches(
            indices[first:end], gains[starts[first] : starts[end]].reshape(end - first, *shapes.values[first])
        )
        for first, end in pairwise(runs)
    ]


def _checked_gains(values: np.ndarray) -> np.ndarray:
    gains = frozen(values, np.float32)
    if not (gains.size and gains.min() >= 0 and gains.max() <= MAX_GAIN):
        raise GaintablesError(f"a gain is NaN, negative or infinite: keep them from 0 to {MAX_GAIN:g}")
    return gains
