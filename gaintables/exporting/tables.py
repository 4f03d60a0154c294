"""A table's values as arrays, for MATLAB, NumPy and spreadsheets."""

from typing import Any, BinaryIO

import numpy as np
import scipy.io

from gaintables.errors import GaintablesError
from gaintables.table.base import MAX_CELLS, GainTable
from gaintables.table.binary import BinaryTable
from gaintables.table.building import GAMMA_DB, XI_DB, checked_range
from gaintables.table.continuous import Table
from gaintables.table.verifying import truth_of

Range = tuple[float, float]


def write_arrays(
    table: Table | BinaryTable,
    file: BinaryIO,
    extension: str,
    step_db: float | None,
    xi_db: Range | None,
    gamma_db: Range | None,
) -> None:
    """The table's own nodes or thresholds, or with `step_db` its gains on an even grid in dB."""
    arrays = (
        _own_arrays(table) if step_db is None else _grid(table, step_db, xi_db or XI_DB, gamma_db or GAMMA_DB)
    )
    labels = {key: str(table.notes.get(key, "")) for key in ("estimator", "parameters", "credit")}
    labelled: dict[str, Any] = {**arrays, "name": table.name, "domain": table.domain}
    labelled |= {key: text for key, text in labels.items() if text}
    if extension == ".mat":
        scipy.io.savemat(file, labelled, do_compression=True)
    elif extension == ".npz":
        np.savez_compressed(file, **labelled)
    else:
        _write_csv(file, arrays)


def _own_arrays(table: Table | BinaryTable) -> dict[str, Any]:
    if isinstance(table, BinaryTable):
        lower, upper = table.edges(table.xi)
        return _axis("xi", table.xi) | {"lower": lower, "upper": upper, "floor": table.floor}
    axes = _axis("xi", table.xi_axis.nodes) | _axis("gamma", table.gamma_axis.nodes)
    return axes | {"gain": table.gains.astype(float)}


def _axis(name: str, nodes: np.ndarray) -> dict[str, Any]:
    return {name: nodes, f"{name}_db": 10 * np.log10(nodes)}


def _grid(table: GainTable, step_db: float, xi_db: Any, gamma_db: Any) -> dict[str, Any]:
    if not 0 < step_db < np.inf:
        raise GaintablesError(f"the step must be a positive number of dB, not {step_db!r}")
    ranges = checked_range("xi_db", xi_db), checked_range("gamma_db", gamma_db)
    counts = [np.floor((high - low) / step_db + 1e-9) + 1 for low, high in ranges]
    if max(counts) > MAX_CELLS or counts[0] * counts[1] > MAX_CELLS:
        raise GaintablesError(f"a grid is limited to {MAX_CELLS:,} points: take a larger step")
    rows, columns = (low + step_db * np.arange(count) for (low, _), count in zip(ranges, counts, strict=True))
    xi, gamma = 10 ** (rows / 10), 10 ** (columns / 10)
    gain = truth_of(table)(xi[:, None], gamma).astype(float)
    return {"xi": xi, "xi_db": rows, "gamma": gamma, "gamma_db": columns, "gain": gain}


def _write_csv(file: BinaryIO, arrays: dict[str, Any]) -> None:
    """One row a point. Only numbers are written, so no table's text can become a spreadsheet's formula."""
    if "gain" in arrays:
        columns = {"xi_db": arrays["xi_db"][:, None], "gamma_db": arrays["gamma_db"], "gain": arrays["gain"]}
    else:
        columns = {key: arrays[key] for key in ("xi_db", "lower", "upper", "floor")}
    rows = np.reshape(np.broadcast_arrays(*columns.values()), (len(columns), -1)).T
    np.savetxt(file, rows, "%.12g", ",", header=",".join(columns), comments="")
