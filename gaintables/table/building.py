"""Building a table from a named estimator or from a user's function."""

import json
import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.estimators.binary import BinaryEstimator
from gaintables.estimators.catalogue import find
from gaintables.estimators.estimator import Estimator
from gaintables.runtime.cells import Axis
from gaintables.table.base import MAX_OCTAVES, OCTAVE_DB, check_domain
from gaintables.table.binary import BinaryTable
from gaintables.table.continuous import Table
from gaintables.table.formula import ArrayFormula, MpmathFormula
from gaintables.table.tabulating import Tabulator
from gaintables.table.tracing import trace

XI_DB, GAMMA_DB = (-40.0, 40.0), (-40.0, 50.0)
TOLERANCE_DB = (0.01, 0.1)
MIN_TOLERANCE_DB = 1e-4  # a hundred times float32's rounding
MAX_TOLERANCE_DB = 6

AnyTable = TypeVar("AnyTable", Table, BinaryTable)


def build(
    gain: str | Callable[..., Any],
    /,
    *,
    xi_db: tuple[float, float] = XI_DB,
    gamma_db: tuple[float, float] = GAMMA_DB,
    tolerance_db: float | tuple[float, float] = TOLERANCE_DB,
    name: str | None = None,
    domain: str | None = None,
    vectorized: bool = False,
    digits: int = 30,
    executor: Executor | None = None,
    progress: bool = True,
    **parameters: object,
) -> Table | BinaryTable:
    """Tabulate a gain to a tolerance.

    Args:
        gain: An estimator's name, or a function `gain(xi, gamma, **parameters)` of linear SNRs.
        xi_db: The range of ξ in dB, which is widened to whole octaves.
        gamma_db: The same for γ.
        tolerance_db: The largest error in dB. Of a pair, the first holds where ξ ≥ γ/100, as in a
            decision-directed loop, and the second elsewhere. For "bg1" and "bg2" it applies to their
            continuous table.
        name: The table's name; by default that of the estimator or function.
        domain: "dct" if the function is for real coefficients; by default "dft".
        vectorized: Whether the function takes float64 arrays, as NumPy and SciPy do. If not, it takes
            mpmath numbers.
        digits: The precision of an mpmath function.
        executor: Where an mpmath function runs; by default in a process for each core.
        progress: Whether to show progress bars on a terminal.
        **parameters: Those of the estimator or function.

    Returns:
        The table, with its measured errors in `notes`.
    """
    axes = _axis("xi_db", xi_db), _axis("gamma_db", gamma_db)
    tolerances = _tolerances(tolerance_db)
    if callable(gain):
        if not (isinstance(digits, int) and 15 <= digits <= 10_000):
            raise GaintablesError(f"digits must be a whole number from 15 to 10,000, not {digits!r}")
        check_domain(domain := domain or "dft")
        name = name or getattr(gain, "__name__", "custom").strip("<>")
        function = partial(gain, **parameters)
        formula = ArrayFormula(function) if vectorized else MpmathFormula(function, digits, executor)
        tabulator = Tabulator(
            formula, *tolerances, name if progress else None, smooth=False, cheap=vectorized
        )
        table = tabulator.table(name, domain, *axes)
        origin: dict[str, str | int] = {"function": name, "parameters": json.dumps(parameters, default=str)}
        origin |= {"arithmetic": "float64 arrays, not mpmath"} if vectorized else {"digits": digits}
        return replace(table, notes={**table.notes, **origin})

    estimator = find(gain, **parameters)
    continuous = estimator.continuous if isinstance(estimator, BinaryEstimator) else estimator
    if domain not in (None, continuous.domain):
        raise GaintablesError(f"{gain} is derived for the {continuous.domain.upper()}: leave `domain` out")

    def tabulate() -> Table:
        label = continuous.name if progress else None
        tabulator = Tabulator(continuous, *tolerances, label, smooth=True, cheap=True)
        return _described(tabulator.table(continuous.name, continuous.domain, *axes), continuous)

    if isinstance(estimator, BinaryEstimator):
        shipped = find(continuous.name), (_axis("", XI_DB), _axis("", GAMMA_DB)), TOLERANCE_DB
        source = continuous.name if (continuous, axes, tolerances) == shipped else tabulate()
        return replace(_described(trace(estimator, *axes, source), estimator), name=name or gain)
    return replace(tabulate(), name=name or gain)


def _described(table: AnyTable, estimator: Estimator | BinaryEstimator) -> AnyTable:
    origin = {"estimator": estimator.name, "parameters": json.dumps(estimator.parameters)}
    return replace(table, notes={**table.notes, **origin})


def checked_range(name: str, range_db: object) -> tuple[float, float]:
    limit = math.floor(MAX_OCTAVES * OCTAVE_DB)
    low, high = _pair(range_db)
    if not -limit <= low < high <= limit:
        raise GaintablesError(f"{name} must be (low, high) within ±{limit} dB, not {range_db!r}")
    return low, high


def _axis(name: str, range_db: object) -> Axis:
    low, high = checked_range(name, range_db)
    return Axis(math.floor(low / OCTAVE_DB), math.ceil(high / OCTAVE_DB), 0)


def _tolerances(tolerance_db: object) -> tuple[float, float]:
    in_loop, elsewhere = _pair(tolerance_db)
    if not MIN_TOLERANCE_DB <= in_loop <= elsewhere <= MAX_TOLERANCE_DB:
        raise GaintablesError(
            f"tolerance_db must be a number or a rising pair from {MIN_TOLERANCE_DB:g} to "
            f"{MAX_TOLERANCE_DB} dB, not {tolerance_db!r}"
        )
    return in_loop, elsewhere


def _pair(value: object) -> tuple[float, float]:
    """Two floats; NaN, which fails every range check, for anything but one number or two."""
    try:
        first, second = np.broadcast_to(np.asarray(value, float), 2).tolist()
    except (TypeError, ValueError):
        return math.nan, math.nan
    return first, second
