"""Checking a table against the formula that it names."""

import json
from collections.abc import Iterator

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.estimators.binary import BinaryEstimator
from gaintables.estimators.catalogue import find
from gaintables.estimators.estimator import Estimator
from gaintables.jobs import tracked
from gaintables.storage.stored import Stored
from gaintables.table.accuracy import (
    SILENT_GAIN,
    Gain,
    error_db,
    in_loop,
    is_clear,
    midpoints,
    place,
    worst_miss,
)
from gaintables.table.base import GainTable
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table

ROUNDING = 2.0**-24 + 1e-10  # float32's, and the promise of `exact`
BINARY_TOLERANCE_DB = 0.02


def estimator_of(table: GainTable) -> Estimator | BinaryEstimator | None:
    """The catalogue's estimator that a table was built from, if it was."""
    if "estimator" not in table.notes:
        return None
    try:
        parameters = dict(json.loads(str(table.notes.get("parameters", "{}"))))
    except (TypeError, ValueError):
        raise GaintablesError("the table's parameters are not a JSON object: build it again") from None
    return find(str(table.notes["estimator"]), **parameters)


def truth_of(table: GainTable) -> Gain:
    """The exact gain, held at the grid's edge as the table is; without a formula, the table itself."""
    estimator = estimator_of(table)
    if estimator is None:
        return table
    xi_range, gamma_range = table.xi_axis.nodes[[0, -1]], table.gamma_axis.nodes[[0, -1]]
    return lambda xi, gamma: estimator(np.clip(xi, *xi_range), np.clip(gamma, *gamma_range))


def check_values(table: Stored, samples: int, label: str | None) -> Iterator[str]:
    """A line for each check that passes; one that fails raises. `label` names the progress bars."""
    estimator = estimator_of(table) if isinstance(table, GainTable) else None
    if isinstance(table, Table) and isinstance(estimator, Estimator):
        yield from _check_gains(table, estimator, samples, label)
    elif isinstance(table, BinaryTable) and isinstance(estimator, BinaryEstimator):
        yield from _check_decisions(table, estimator, samples, label)
        if isinstance(table.source, Table):
            yield from (f"continuous table's {line}" for line in check_values(table.source, samples, label))
    elif estimator is None:
        yield "values: not checked, because the file names no formula of the catalogue"
    else:
        raise GaintablesError(f"a {table.kind} table cannot hold {estimator.name}: build it again")


def _check_gains(table: Table, estimator: Estimator, samples: int, label: str | None) -> Iterator[str]:
    def miss(xi: np.ndarray, gamma: np.ndarray, truth: np.ndarray) -> float:
        errors = error_db(table(xi, gamma), truth)
        tolerances = (float(table.notes.get(key, 0)) for key in ("loop_tolerance_db", "tolerance_db"))
        _require(
            errors <= np.where(in_loop(xi, gamma), *tolerances), xi, gamma, "the error is past the tolerance"
        )
        return errors.max()

    def require_rounding(xi: np.ndarray, gamma: np.ndarray, gains: np.ndarray, truth: np.ndarray) -> None:
        _require(
            np.abs(gains - truth) <= ROUNDING * np.maximum(truth, SILENT_GAIN), xi, gamma, "a node is wrong"
        )

    xi, gamma, gains = _nodes(table)
    require_rounding(xi, gamma, gains, estimator(xi, gamma))
    at = _sample(len(xi), table.gains.size, samples)
    require_rounding(xi[at], gamma[at], gains[at], _by_mpmath(estimator, xi[at], gamma[at], label))
    yield f"nodes: right to float32 rounding, all {len(xi):,} by the expansions and {len(at)} by mpmath"

    xi, gamma = midpoints(table)
    worst = miss(xi, gamma, estimator(xi, gamma))
    at = _sample(len(xi), 3 * table.xi_axis.cells * table.gamma_axis.cells, samples)
    miss(xi[at], gamma[at], _by_mpmath(estimator, xi[at], gamma[at], label))
    yield f"midpoints: within {worst:.4f} dB, all {len(xi):,} by the expansions and {len(at)} by mpmath"


def _check_decisions(
    table: BinaryTable, estimator: BinaryEstimator, samples: int, label: str | None
) -> Iterator[str]:
    if table.floor != estimator.floor:
        raise GaintablesError("the floor is not the one that the thresholds are for: build it again")
    worst = worst_miss(table, estimator, table)
    _require(np.array([worst.db <= BINARY_TOLERANCE_DB]), [worst.xi], [worst.gamma], "a decision is wrong")
    yield f"decisions: right beyond {worst.db:.4f} dB of a boundary, along all {len(table.xi):,} curve points"

    step = 10 ** (BINARY_TOLERANCE_DB * 1.01 / 10)
    beside = np.clip(
        np.multiply.outer([1 / step, step], table.edges(table.xi)), *table.gamma_axis.nodes[[0, -1]]
    )
    xi, gamma = np.broadcast_to(table.xi, beside.shape).ravel(), beside.ravel()
    at = np.flatnonzero(is_clear(estimator, xi, gamma, BINARY_TOLERANCE_DB))
    at = at[_sample(len(at), len(at), samples)]
    truth = _by_mpmath(estimator, xi[at], gamma[at], label)
    _require(table(xi[at], gamma[at]) == truth.astype(np.float32), xi[at], gamma[at], "a decision is wrong")
    yield f"decisions beside the thresholds: right, {len(at)} by mpmath"


def _nodes(table: Table) -> np.ndarray:
    """Rows ξ, γ and gain of the grid's nodes, and then of the patches'."""
    xi, gamma = table.xi_axis.nodes, table.gamma_axis.nodes
    parts = [(xi[:, None], gamma, table.gains)]
    for indices, fine in table.patches:
        rows, columns = indices.T
        fine_xi = np.linspace(xi[rows], xi[rows + 1], fine.shape[1], axis=1)
        fine_gamma = np.linspace(gamma[columns], gamma[columns + 1], fine.shape[2], axis=1)
        parts.append((fine_xi[:, :, None], fine_gamma[:, None, :], fine))
    return np.hstack([np.reshape(np.broadcast_arrays(*part), (3, -1)) for part in parts])


def _sample(count: int, coarse: int, samples: int) -> np.ndarray:
    """Indices, half of them past `coarse` if any are: patches cover a ridge that chance would miss."""
    rng = np.random.default_rng(0)
    fine = samples // 2 if count > coarse else 0
    return np.append(rng.integers(0, coarse, samples - fine), rng.integers(coarse, count, fine))


def _by_mpmath(
    estimator: Estimator | BinaryEstimator, xi: np.ndarray, gamma: np.ndarray, label: str | None
) -> np.ndarray:
    return np.array([estimator.by_mpmath(xi[k], gamma[k]) for k in tracked(range(len(xi)), label)])


def _require(
    right: np.ndarray, xi: np.ndarray | list[float], gamma: np.ndarray | list[float], fault: str
) -> None:
    if not right.all():
        at = int(right.argmin())
        raise GaintablesError(f"{fault} at {place(xi[at], gamma[at])}: build the table again")
