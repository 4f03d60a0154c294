"""What every table type shares: value semantics, saving, and the checks on its grid."""

import math
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaintables.errors import GaintablesError
from gaintables.runtime.cells import Axis, Cells
from gaintables.runtime.lookup import look_up_checked
from gaintables.storage import container
from gaintables.storage.container import Attributes
from gaintables.storage.stored import Stored

DOMAINS = ("dft", "dct")
OCTAVE_DB = 10 * math.log10(2)
MAX_OCTAVES = 64  # either side of 1: ±192 dB
MAX_BITS = 10
MAX_CELLS = 2**22  # under 100 MB once packed


class GainTable(Stored):
    """A gain over ξ and γ that the lookup kernel can read."""

    name: str
    domain: str  # the transform whose coefficients the gain is for: "dft" or "dct"
    xi_axis: Axis
    gamma_axis: Axis
    notes: Attributes  # where the values came from, and their measured error
    cells: Cells

    def __call__(self, xi: ArrayLike, gamma: ArrayLike, out: np.ndarray | None = None) -> NDArray[np.float32]:
        """Look up the gain. Beyond the grid it is the gain at the edge.

        Args:
            xi: A priori SNRs, as linear power ratios. NaN or a negative one is an error.
            gamma: A posteriori SNRs, likewise. They broadcast with `xi`.
            out: A float array to fill.

        Returns:
            The linear gains in float32, or a number for two numbers.
        """
        return look_up_checked(self.cells, xi, gamma, out)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} for the {self.domain.upper()}>"

    def _check_header(self) -> None:
        check_domain(self.domain)
        check_axis(self.xi_axis)
        check_axis(self.gamma_axis)
        notes = {key: v.item() if isinstance(v, np.generic) else v for key, v in self.notes.items()}
        self._set(name=str(self.name), notes=MappingProxyType(notes))

    def _set(self, **fields: Any) -> None:
        vars(self).update(fields)

    def _attributes(self) -> dict[str, str | int | float]:
        return {**self.notes, "kind": self.kind, "name": self.name, "domain": self.domain}


def check_domain(domain: object) -> None:
    if domain not in DOMAINS:
        raise GaintablesError(f"domain must be 'dft' or 'dct', not {domain!r}")


def check_axis(axis: Axis) -> None:
    if not (-MAX_OCTAVES <= axis.low < axis.high <= MAX_OCTAVES and 0 <= axis.bits <= MAX_BITS):
        raise GaintablesError(
            f"{axis} is past the limits: stay within 2**±{MAX_OCTAVES} and {2**MAX_BITS} nodes an octave"
        )


def axis_through(nodes: np.ndarray) -> Axis:
    """The axis that has exactly these nodes."""
    if len(nodes) > 1 and 0 < nodes[0] < nodes[-1] < np.inf:
        low, high = (round(np.log2(end)) for end in (nodes[0], nodes[-1]))
        axis = Axis(low, high, ((len(nodes) - 1) // max(high - low, 1)).bit_length() - 1)
        check_axis(axis)
        if np.array_equal(axis.nodes, nodes):
            return axis
    raise container.malformed("an axis does not have 2**k even steps in each octave")


def span(axis: Axis) -> str:
    return f"{axis.low * OCTAVE_DB:.1f} to {axis.high * OCTAVE_DB:.1f} dB"
