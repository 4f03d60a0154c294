"""Building a table from a named estimator or from a user's mpmath function."""

import json
import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.estimators.binary import BinaryEstimator
from gaintables.estimators.catalogue import find
from gaintables.runtime.cells import Axis
from gaintables.table.base import MAX_OCTAVES, OCTAVE_DB, check_domain
from gaintables.table.formula import Formula
from gaintables.table.tabulating import Tabulator
from gaintables.table.tracing import trace

XI_DB, GAMMA_DB = (-40.0, 40.0), (-40.0, 50.0)
TOLERANCE_DB = (0.01, 0.1)
MIN_TOLERANCE_DB = 1e-4  # a hundred times float32's rounding


def build(
    gain: str | Callable[..., Any],
    /,
    *,
    xi_db: tuple[float, float] = XI_DB,
    gamma_db: tuple[float, float] = GAMMA_DB,
    tolerance_db: float | tuple[float, float] = TOLERANCE_DB,
    name: str | None = None,
    domain: str | None = None,
    digits: int = 30,
    executor: Executor | None = None,
    progress: bool = True,
    **parameters: Any,
) -> Any:
    """Tabulate the named estimator, or `gain(xi, gamma, **parameters)` written with mpmath.

    The ranges are widened to whole octaves. One `tolerance_db` holds everywhere; of a pair, the first holds
    where ξ ≥ γ/100, as in a decision-directed loop, and the second elsewhere. For "bg1" and "bg2" it applies
    to their continuous table. A function runs with `digits` digits, on all cores or on `executor`, and is for
    the `domain` "dft" unless told "dct".
    """
    axes = _axis("xi_db", xi_db), _axis("gamma_db", gamma_db)
    tolerances = _tolerances(tolerance_db)
    if callable(gain):
        if not (isinstance(digits, int) and 15 <= digits <= 10_000):
            raise GaintablesError(f"digits must be a whole number from 15 to 10,000, not {digits!r}")
        check_domain(domain := domain or "dft")
        name = name or getattr(gain, "__name__", "custom").strip("<>")
        formula = Formula(partial(gain, **parameters), digits, executor)
        tabulator = Tabulator(formula, *tolerances, name if progress else None, smooth=False)
        table = tabulator.table(name, domain, *axes)
        origin = {"function": name, "digits": digits, "parameters": json.dumps(parameters, default=str)}
        return replace(table, notes={**table.notes, **origin})

    estimator = find(gain, **parameters)
    continuous = estimator.continuous if isinstance(estimator, BinaryEstimator) else estimator
    if domain not in (None, continuous.domain):
        raise GaintablesError(f"{gain} is derived for the {continuous.domain.upper()}: leave `domain` out")

    def tabulate() -> Any:
        tabulator = Tabulator(continuous, *tolerances, continuous.name if progress else None, smooth=True)
        return _described(tabulator.table(continuous.name, continuous.domain, *axes), continuous)

    if isinstance(estimator, BinaryEstimator):
        shipped = find(continuous.name), (_axis("", XI_DB), _axis("", GAMMA_DB)), TOLERANCE_DB
        source = continuous.name if (continuous, axes, tolerances) == shipped else tabulate()
        return replace(_described(trace(estimator, *axes, source), estimator), name=name or gain)
    return replace(tabulate(), name=name or gain)


def _described(table: Any, estimator: Any) -> Any:
    origin = {"estimator": estimator.name, "parameters": json.dumps(estimator.parameters)}
    return replace(table, notes={**table.notes, **origin})


def checked_range(name: str, range_db: Any) -> tuple[float, float]:
    limit = math.floor(MAX_OCTAVES * OCTAVE_DB)
    low, high = _pair(range_db)
    if not -limit <= low < high <= limit:
        raise GaintablesError(f"{name} must be (low, high) within ±{limit} dB, not {range_db!r}")
    return low, high


def _axis(name: str, range_db: Any) -> Axis:
    low, high = checked_range(name, range_db)
    return Axis(math.floor(low / OCTAVE_DB), math.ceil(high / OCTAVE_DB), 0)


def _tolerances(tolerance_db: Any) -> tuple[float, float]:
    in_loop, elsewhere = _pair(tolerance_db)
    if not MIN_TOLERANCE_DB <= in_loop <= elsewhere <= 6:
        raise GaintablesError(
            f"tolerance_db must be a number or a rising pair from {MIN_TOLERANCE_DB:g} to 6 dB, "
            f"not {tolerance_db!r}"
        )
    return in_loop, elsewhere


def _pair(value: Any) -> tuple[float, float]:
    """Two floats; NaN, which fails every range check, for anything but one number or two."""
    try:
        first, second = np.broadcast_to(np.asarray(value, float), 2).tolist()
    except (TypeError, ValueError):
        return math.nan, math.nan
    return first, second
