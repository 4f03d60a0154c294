"""Carrying mpmath's accuracy to arrays.

Every gain is elementary arithmetic around smooth functions of one variable. Those are written in mpmath and
marked `@expanded`, so that a formula is written once and takes either mpmath numbers or float64 arrays.
"""

import threading
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any

import mpmath as mp
import numpy as np
from scipy.interpolate import PPoly

from gaintables.errors import GaintablesError

Number = Any  # an mpmath number or a float64 array

DIGITS = 30
DEGREE = 13
TOLERANCE = 2e-13  # absolute; the functions are logarithms, so this is relative in the gain
NARROWEST_PIECE = 2.0**-20

PRECISION_LOCK = threading.RLock()  # mpmath keeps one precision for all threads


def exp(x: Number) -> Number:
    return np.exp(x) if isinstance(x, np.ndarray) else mp.exp(x)


def expanded(function: Callable[..., Any]) -> Callable[..., Number]:
    """Let `function(x, *parameters)`, written in mpmath, take an array as `x` too."""
    expansion = lru_cache(maxsize=64)(lambda *parameters: Expansion(function, parameters))

    @wraps(function)
    def evaluate(x: Number, *parameters: float) -> Number:
        if isinstance(x, np.ndarray):
            return expansion(*parameters)(x)
        return function(x, *map(mp.mpf, parameters))

    return evaluate


class Expansion:
    """Piecewise polynomials in t = asinh(x), built on demand for each unit interval of t.

    A piece interpolates at Chebyshev points and is halved until it agrees with mpmath between them.
    """

    def __init__(self, function: Callable[..., Any], parameters: tuple[float, ...]) -> None:
        self._function = function
        self._parameters = parameters
        self._units: dict[int, list[tuple[float, list[float]]]] = {}
        self._polynomial: PPoly

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if x.size == 0:
            return np.empty(x.shape)
        t = np.arcsinh(x)
        units = np.floor(t).astype(np.intp).ravel()
        first = units.min()
        return self._covering((first + np.flatnonzero(np.bincount(units - first))).tolist())(t)

    def _covering(self, units: list[int]) -> PPoly:
        with PRECISION_LOCK:
            if missing := set(units) - self._units.keys():
                with mp.workdps(DIGITS):
                    self._units |= {unit: self._pieces(unit, 1.0) for unit in missing}
                starts, rows = zip(*sorted(p for pieces in self._units.values() for p in pieces), strict=True)
                self._polynomial = PPoly(np.transpose(rows), [*starts, max(self._units) + 1])
            return self._polynomial

    def _pieces(self, start: float, width: float) -> list[tuple[float, list[float]]]:
        def truth(fraction: Number) -> Number:
            return self._function(mp.sinh(start + width * fraction), *map(mp.mpf, self._parameters))

        nodes, values_to_powers = _chebyshev_interpolation()
        powers = values_to_powers * mp.matrix([truth(node) for node in nodes])
        coefficients = [float(powers[k] / mp.mpf(width) ** k) for k in range(DEGREE, -1, -1)]
        # Interpolation error peaks at the ends and, for an odd degree, in the middle.
        checks = ((np.polyval(coefficients, width * at), float(truth(at))) for at in (0.0, 0.5, 1.0))
        if all(abs(ours - true) <= TOLERANCE + 4e-15 * abs(true) for ours, true in checks):
            return [(start, coefficients)]
        if width <= NARROWEST_PIECE:
            raise GaintablesError(
                f"{self._function.__name__} is not smooth near {np.sinh(start):.6g}: use milder parameters"
            )
        return self._pieces(start, width / 2) + self._pieces(start + width / 2, width / 2)


@cache
def _chebyshev_interpolation() -> tuple[list[Number], mp.matrix]:
    """Chebyshev points on (0, 1), and the matrix from values there to the polynomial's coefficients."""
    nodes = [(1 - mp.cospi(mp.mpf(2 * k + 1) / (2 * DEGREE + 2))) / 2 for k in range(DEGREE + 1)]
    with mp.extradps(DIGITS):
        return nodes, mp.inverse(mp.matrix([[node**k for k in range(DEGREE + 1)] for node in nodes]))
