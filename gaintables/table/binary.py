"""A binary gain, kept as threshold curves over ξ: a step is never interpolated."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError
from gaintables.runtime.cells import Axis, pack_thresholds
from gaintables.storage.container import Array, Attributes, Contents
from gaintables.storage.opening import open_stored
from gaintables.storage.stored import frozen, split_header
from gaintables.table.base import GainTable
from gaintables.table.continuous import Table

XI_BITS = 8  # a cell is under 0.017 dB wide, which bounds how far from a boundary a decision can be wrong
PREFIX = "continuous_"  # of the arrays and attributes of a continuous table kept in the same file


@dataclass(frozen=True, eq=False, repr=False)
class BinaryTable(GainTable):
    """The gain is `floor` where lower(ξ) ≤ γ < upper(ξ), and 1 elsewhere."""

    name: str
    domain: str
    gamma_axis: Axis  # only its range counts
    xi: np.ndarray  # rising from one power of two to another; a jump is two points close together
    lower: np.ndarray | None  # None for a gain with one threshold
    upper: np.ndarray
    floor: float
    source: Table | str  # the continuous table, or its name if it is a shipped one
    notes: Attributes = field(default_factory=dict)

    kind = "binary"

    def __post_init__(self) -> None:
        xi, upper = frozen(self.xi, float), frozen(self.upper, np.float32)
        lower = None if self.lower is None else frozen(self.lower, np.float32)
        if not (xi.ndim == 1 and xi.size > 1 and xi[0] > 0 and xi[-1] < np.inf and (np.diff(xi) > 0).all()):
            raise GaintablesError("the thresholds' xi must be positive and rising")
        if not all(
            edge.shape == xi.shape and (edge >= 0).all() for edge in (lower, upper) if edge is not None
        ):
            raise GaintablesError("each xi needs thresholds that are 0, positive or infinite")
        if not 0 <= self.floor < 1:
            raise GaintablesError(f"floor must be a linear gain from 0 to below 1, not {self.floor!r}")
        xi_axis = Axis(round(np.log2(xi[0])), round(np.log2(xi[-1])), XI_BITS)
        self._set(xi=xi, lower=lower, upper=upper, floor=float(self.floor), xi_axis=xi_axis)
        self._check_header()

        lines = self.lines(xi_axis)
        self._set(cells=pack_thresholds(xi_axis, self.gamma_axis, lines[0], lines[1], self.floor))

    @property
    def continuous(self) -> Table:
        """The gain that this one rounds. It feeds the ξ recursion, which a binary gain would starve."""
        return open_stored(self.source, Table) if isinstance(self.source, str) else self.source

    def thresholds(self, xi: ArrayLike) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Give the values of γ at which the gain switches.

        Args:
            xi: A priori SNRs, as linear power ratios.

        Returns:
            (lower, upper) as linear γ, or for BG1 its one threshold. 0 passes every bin, and inf none.
        """
        values = np.asarray(xi)
        if values.dtype.kind not in "iuf" or not (values >= 0).all():
            raise GaintablesError("xi must be linear power ratios, not NaN or dB: use 10 ** (db / 10)")
        lower, upper = self.edges(values.astype(float).ravel()).reshape(2, *values.shape)
        return upper if self.lower is None else (lower, upper)

    def lines(self, xi_axis: Axis) -> np.ndarray:
        """The thresholds at both ends of each cell, as [lower or upper, cell, end]."""
        nodes = xi_axis.nodes
        at_nodes = self.edges(nodes)
        ends = np.stack([at_nodes[:, :-1], at_nodes[:, 1:]], axis=-1)
        # A cell that holds a singular point is constant, on the side that covers most of it.
        singular = np.flatnonzero(np.diff(regime(at_nodes)))
        ends[:, singular] = self.edges((nodes[singular] + nodes[singular + 1]) / 2)[..., None]
        return ends

    def edges(self, xi: np.ndarray) -> np.ndarray:
        """Rows lower and upper: straight lines in dB between stored points, but never across a jump."""
        curves = np.array(
            [np.zeros_like(self.upper) if self.lower is None else self.lower, self.upper], float
        )
        xi = np.clip(xi, self.xi[0], self.xi[-1])
        left = np.searchsorted(self.xi[1:-1], xi, side="right")
        fraction = np.log(xi / self.xi[left]) / np.log(self.xi[left + 1] / self.xi[left])
        before, after = curves[:, left], curves[:, left + 1]
        smooth = (np.minimum(before, after) > 0) & (np.maximum(before, after) < np.inf)
        ratio = np.divide(after, before, out=np.ones_like(before), where=smooth)
        return np.where(fraction < 1, before * ratio**fraction, after)

    def contents(self) -> Contents:
        curves = {"lower": self.lower, "upper": self.upper}
        arrays = {key: Array(curve, {"xi": self.xi}) for key, curve in curves.items() if curve is not None}
        gamma_min, gamma_max = self.gamma_axis.nodes[[0, -1]].tolist()
        attributes = self._attributes() | {
            "floor": self.floor,
            "gamma_min": gamma_min,
            "gamma_max": gamma_max,
        }
        if isinstance(self.source, str):
            return Contents(attributes | {"continuous": self.source}, arrays)
        inner = self.source.contents()
        attributes |= {PREFIX + key: value for key, value in inner.attributes.items()}
        return Contents(attributes, arrays | {PREFIX + key: array for key, array in inner.arrays.items()})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        name, domain, notes = split_header(contents.attributes)
        inner = Contents(
            {key.removeprefix(PREFIX): notes.pop(key) for key in list(notes) if key.startswith(PREFIX)},
            {key.removeprefix(PREFIX): a for key, a in contents.arrays.items() if key.startswith(PREFIX)},
        )
        source = str(notes.pop("continuous")) if "continuous" in notes else Table.from_contents(inner)
        gamma = Axis(round(math.log2(notes.pop("gamma_min"))), round(math.log2(notes.pop("gamma_max"))), 0)
        upper = contents.arrays["upper"]
        lower = contents.arrays["lower"].values if "lower" in contents.arrays else None
        floor = notes.pop("floor")
        return cls(name, domain, gamma, upper.axes["xi"], lower, upper.values, floor, source, notes)


def regime(edges: np.ndarray) -> np.ndarray:
    """A label for each column of thresholds, which changes where one of them turns 0 or infinite."""
    return np.array([1, 3]) @ ((edges > 0).astype(int) + np.isinf(edges))
