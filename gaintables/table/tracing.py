"""Tracing the threshold curves of a binary gain, with their singular points and jumps."""

from dataclasses import replace

import numpy as np

from gaintables.estimators.binary import BinaryEstimator
from gaintables.runtime.cells import Axis
from gaintables.table.accuracy import as_notes, worst_miss
from gaintables.table.binary import BinaryTable, regime
from gaintables.table.continuous import Table

TOLERANCE_DB = 1e-4  # in γ, of the straight line between stored points
CLOSEST = 1e-7  # relative distance in ξ of the two points that hold a singular point between them
SPLITS = 4


def trace(binary: BinaryEstimator, xi_axis: Axis, gamma_axis: Axis, source: Table | str) -> BinaryTable:
    """Start from four points an octave, and split each interval until its curves are straight in dB."""
    xi = replace(xi_axis, bits=2).nodes
    edges = binary.thresholds(xi)
    table = BinaryTable(
        binary.name, binary.continuous.domain, gamma_axis, xi, edges[0], edges[1], binary.floor, source
    )
    left, right = xi[:-1], xi[1:]
    while left.size:
        points = np.linspace(left, right, SPLITS + 1, axis=1)  # exact, so the same on every CPU
        inner = points[:, 1:-1]
        true = binary.thresholds(inner.ravel())
        bent = _gap_db(np.array(table.thresholds(inner.ravel())), true, gamma_axis) > TOLERANCE_DB
        before, after = (regime(edges[:, np.searchsorted(xi, end)]) for end in (left, right))
        split = bent.reshape(inner.shape).any(axis=1) | (before != after)
        xi, order = np.unique(np.append(xi, inner[split]), return_index=True)
        edges = np.hstack([edges, true[:, np.repeat(split, SPLITS - 1)]])[:, order]
        table = replace(table, xi=xi, lower=edges[0], upper=edges[1])
        points = points[split & (right / left > 1 + SPLITS * CLOSEST)]
        left, right = points[:, :-1].ravel(), points[:, 1:].ravel()
    table = replace(table, lower=None) if binary.name == "bg1" else table
    return replace(table, notes=as_notes("worst_error", worst_miss(table, binary, table)))


def _gap_db(ours: np.ndarray, true: np.ndarray, gamma: Axis) -> np.ndarray:
    """The larger distance of two pairs of thresholds, as far as it shows within an octave of γ's range."""
    ours, true = np.clip([ours, true], 2.0 ** (gamma.low - 1), 2.0 ** (gamma.high + 1))
    return np.abs(10 * np.log10(ours / true)).max(axis=0)
