"""A gain table from samples, for where no formula exists (Jensen & Hendriks §III)."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import spsolve

from gaintables.errors import GaintablesError
from gaintables.runtime.cells import Axis
from gaintables.table import Table
from gaintables.table.base import check_axis

MAX_NODES = 2**16
_SMOOTHING = 1.0  # a node's pull on its neighbours, in samples: it matters only where samples are scarce


def fit_gain(
    xi: ArrayLike,
    gamma: ArrayLike,
    ideal_gain: ArrayLike,
    *,
    bits: int = 1,
    domain: str = "dft",
    name: str = "fitted",
    credit: str = "",
) -> Table:
    """The table nearest, in least squares, to samples of |X|/|Y| at linear SNRs: the magnitude-MMSE gain.

    Args:
        xi: The samples' a priori SNRs, as linear ratios. The three arrays broadcast.
        gamma: Their a posteriori SNRs.
        ideal_gain: Their |X|/|Y|.
        bits: The grid has 2**bits nodes an octave.
        domain: "dft" or "dct", the transform that the gain is for.
        name: The table's name.
        credit: Whose the samples are. It is kept in the table's file.

    Returns:
        A table whose grid spans the samples.
    """
    if not isinstance(bits, Integral):
        raise GaintablesError(f"bits must be a whole number, not {bits!r}")
    try:
        xi, gamma, ideal = (
            np.ravel(a).astype(float, casting="safe") for a in np.broadcast_arrays(xi, gamma, ideal_gain)
        )
    except (TypeError, ValueError) as error:
        raise GaintablesError(
            f"xi, gamma and ideal_gain must be real and broadcast together: {error}"
        ) from None
    if not (xi.size and all(np.isfinite(a).all() and a.min() >= 0 for a in (xi, gamma, ideal))):
        raise GaintablesError("give at least one sample, all finite and not negative: the SNRs are linear")
    xi_axis, gamma_axis = _axis_over(xi, bits), _axis_over(gamma, bits)
    rows, columns = xi_axis.cells + 1, gamma_axis.cells + 1
    if rows * columns > MAX_NODES:
        raise GaintablesError(f"a fitted table is limited to {MAX_NODES:,} nodes: lower `bits`")

    (row, u), (column, v) = _locate(xi_axis, xi), _locate(gamma_axis, gamma)
    corners = (row * columns + column)[:, None] + [0, 1, columns, columns + 1]
    shares = np.stack([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v], axis=1)
    design = sparse.csr_array(
        (shares.ravel(), corners.ravel(), 4 * np.arange(len(xi) + 1)), (len(xi), rows * columns)
    )
    roughness = sparse.kronsum(_differences(columns), _differences(rows))
    # Samples below the grid all land on its edge, where their huge ratios would outweigh the rest.
    weight = np.minimum(gamma / 2.0**gamma_axis.low, 1) + 1e-9
    normal = design.T @ (design * weight[:, None]) + _SMOOTHING * roughness
    gains = spsolve(normal.tocsc(), design.T @ (weight * ideal)).reshape(rows, columns)
    return Table(
        name, domain, xi_axis, gamma_axis, np.maximum(gains, 0), notes={"samples": len(xi), "credit": credit}
    )


def _axis_over(snr: np.ndarray, bits: int) -> Axis:
    low, high = np.log2(np.clip([snr.min(), snr.max()], 2.0**-14, 2.0**17))
    axis = Axis(int(np.floor(low)), int(np.floor(high)) + 1, bits)
    check_axis(axis)
    return axis


def _locate(axis: Axis, snr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place = np.interp(snr, axis.nodes, np.arange(axis.cells + 1))
    cell = np.minimum(place.astype(int), axis.cells - 1)
    return cell, place - cell


def _differences(nodes: int) -> sparse.sparray:
    """The quadratic form of the summed squares of steps between neighbours."""
    step = sparse.eye_array(nodes - 1, nodes, k=1) - sparse.eye_array(nodes - 1, nodes)
    return step.T @ step
