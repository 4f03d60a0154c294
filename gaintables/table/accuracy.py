"""Measuring a table's error between its nodes, through the real kernel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gaintables.runtime.cells import Axis
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table

Gain = Callable[[np.ndarray, np.ndarray], np.ndarray]  # float64 gains at SNRs that broadcast

SILENT_GAIN = 1e-12  # −240 dB, added before comparing so that a gain may be 0; a floor would add a kink
FEW_CLIMBERS, MANY_CLIMBERS = 24, 1024  # many cells on a ridge err almost alike
FIRST_STEP_DB = 0.00025


class WorstError(NamedTuple):
    db: float
    xi: float
    gamma: float


def error_db(gain: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.abs(20 * np.log10((gain + SILENT_GAIN) / (truth + SILENT_GAIN)))


def in_loop(xi: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """Where a decision-directed ξ goes: it holds a share 1 − α ≥ 1/100 of the current γ."""
    return xi >= gamma / 100


def place(xi: float, gamma: float) -> str:
    return f"xi = {10 * np.log10(xi):.2f} dB, gamma = {10 * np.log10(gamma):.2f} dB"


def midpoints(table: Table) -> np.ndarray:
    """Rows ξ and γ of each cell's and sub-cell's centre and two edge midpoints, where the error peaks."""
    xi, gamma = table.xi_axis.nodes, table.gamma_axis.nodes
    every_cell = np.argwhere(np.ones((len(xi) - 1, len(gamma) - 1)))
    points = []
    for indices, (p, q) in [(every_cell, (2, 2)), *((at, fine.shape[1:]) for at, fine in table.patches)]:
        rows, columns = indices.T[..., None]
        u, v = np.mgrid[: 2 * p - 2, : 2 * q - 2]
        between = (u | v) % 2 == 1
        points.append(
            [
                (xi[rows] + np.diff(xi)[rows] * u[between] / (2 * p - 2)).ravel(),
                (gamma[columns] + np.diff(gamma)[columns] * v[between] / (2 * q - 2)).ravel(),
            ]
        )
    return np.concatenate(points, axis=1)


def worst_errors(
    gain: Gain, truth: Gain, axes: tuple[Axis, Axis], starts: np.ndarray, climbers: int = MANY_CLIMBERS
) -> tuple[WorstError, WorstError]:
    """The worst error in the loop's region and anywhere, by climbing from the worst of `starts` (rows ξ, γ).

    A climb stays within the axes, and begins with steps of a quarter of their cells.
    """
    offsets = np.mgrid[-2:3, -2:3].reshape(2, 1, -1)
    low, high = np.exp2([[axis.low, axis.high] for axis in axes]).T.reshape(2, 2, 1, 1)
    quarter_cell = np.exp2([-2 - axis.bits for axis in axes]).reshape(2, 1, 1)
    start_errors = error_db(gain(*starts), truth(*starts))

    def climb(counts: Callable[..., np.ndarray | bool]) -> WorstError:
        points = starts[:, np.argsort(start_errors * counts(*starts), kind="stable")[-climbers:]]
        for halvings in range(9):
            tried = np.clip(points[..., None] * np.exp2(offsets * quarter_cell / 2**halvings), low, high)
            tried = tried.astype(np.float32).astype(float)  # as the kernel sees them
            errors = error_db(gain(*tried), truth(*tried)) * counts(*tried)
            points = tried[:, np.arange(len(errors)), errors.argmax(axis=1)]
        return WorstError(float(errors.max()), *points[:, errors.max(axis=1).argmax()].tolist())

    loop = climb(in_loop)
    return loop, max(loop, climb(lambda xi, gamma: True))


def worst_miss(decide: Gain, truth: Gain, curves: BinaryTable) -> WorstError:
    """How far from a true boundary, in ξ or in γ, `decide` was seen to be wrong, rounded up.

    The points of `curves` crowd where the thresholds bend or jump, so steps of growing size start from those.
    """
    low, high = curves.gamma_axis.nodes[[0, -1]]
    middles = np.sqrt(curves.xi[:-1] * curves.xi[1:])
    lower, upper = np.clip(curves.edges(middles), low, high)
    xi, gamma = np.tile(middles, 3), np.concatenate([lower, upper, np.sqrt(lower * upper)])
    worst = WorstError(FIRST_STEP_DB, np.nan, np.nan)  # it has no place unless a wrong decision is seen
    for distance_db in FIRST_STEP_DB * np.sqrt(2) ** np.arange(28):
        for xi_step, gamma_step in 10 ** (distance_db / 10 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])):
            x, g = np.clip(xi * xi_step, *curves.xi[[0, -1]]), np.clip(gamma * gamma_step, low, high)
            wrong = np.flatnonzero((decide(x, g) == 1) != (truth(x, g) == 1))
            wrong = wrong[is_clear(truth, x[wrong], g[wrong], 0.99 * distance_db)]
            if wrong.size:
                worst = WorstError(distance_db * np.sqrt(2), x[wrong[0]], g[wrong[0]])
    return worst


def is_clear(truth: Gain, xi: np.ndarray, gamma: np.ndarray, distance_db: float) -> np.ndarray:
    """Whether a binary gain is the same that far away on both sides, in ξ and in γ."""
    steps = 10 ** (distance_db / 10 * np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]]))
    return np.ptp(truth(np.outer(xi, steps[0]), np.outer(gamma, steps[1])), axis=1) == 0


def as_notes(prefix: str, error: WorstError) -> dict[str, float]:
    """Rounded, so that the last bits of a CPU's logarithm do not reach the file."""
    known = {key: value for key, value in error._asdict().items() if not np.isnan(value)}
    return {f"{prefix}_{key}": float(f"{value:.5g}") for key, value in known.items()}
