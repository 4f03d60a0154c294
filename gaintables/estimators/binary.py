"""Binary gains of least magnitude error (Jensen & Hendriks 2012, section IV).

Passing a bin beats scaling it by the floor ε where the continuous MMSE gain g exceeds (1 + ε)/2. g rises
with ξ and is U-shaped in γ, so the bins to attenuate form one dip, lower(ξ) ≤ γ < upper(ξ), which narrows as
ξ rises. BG2 attenuates just the dip. BG1 has one threshold: it attenuates all below `upper`, or nothing.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import fixed_quad
from scipy.optimize import brentq
from scipy.optimize.elementwise import find_minimum, find_root

from gaintables.estimators.estimator import Estimator

REACH = 24.0  # crossings are sought for |log γ| up to |log ξ| plus this; one further out counts as none
JUMP_RANGE = (-16.0, 24.0)  # log ξ
SCREEN_XI = 2.0 ** np.arange(-14, 15)


@dataclass(frozen=True)
class BinaryEstimator:
    name: str  # "bg1" or "bg2"
    continuous: Estimator
    floor: float

    @property
    def level(self) -> float:
        return (1 + self.floor) / 2

    @property
    def parameters(self) -> dict[str, str | float]:
        return {"estimator": self.continuous.name, "floor": self.floor, **self.continuous.parameters}

    def __call__(self, xi: ArrayLike, gamma: ArrayLike) -> np.ndarray:
        xi, gamma = np.broadcast_arrays(np.asarray(xi, float), np.asarray(gamma, float))
        # The dips at the octaves either side of ξ settle most bins, so g is needed only between those two.
        lower, upper = _screen(self)
        wider = np.searchsorted(SCREEN_XI, xi)
        passes = np.asarray((gamma < lower[wider]) | (gamma > upper[wider]))
        stops = (gamma > lower[wider + 1]) & (gamma < upper[wider + 1])
        unsure = ~(passes | stops) | (np.abs(np.log(gamma)) > REACH)
        passes[unsure] = self.continuous(xi[unsure], gamma[unsure]) > self.level
        return self._decide(passes, xi, gamma)

    def by_mpmath(self, xi: float, gamma: float) -> float:
        passes = self.continuous.by_mpmath(xi, gamma) > self.level
        return float(self._decide(np.array(passes), xi, gamma))

    def _decide(self, passes: np.ndarray, xi: ArrayLike, gamma: ArrayLike) -> np.ndarray:
        if self.name == "bg1":
            jump, inside_every_dip = _jump(self)
            passes = (passes & np.greater(gamma, inside_every_dip)) | np.greater_equal(xi, jump)
        return np.where(passes, 1.0, self.floor)

    def thresholds(self, xi: np.ndarray) -> np.ndarray:
        """Rows `lower` and `upper` for a flat `xi`: the gain is the floor where lower ≤ γ < upper."""
        if self.name == "bg2":
            return self.dip(xi)
        edges = np.zeros((2, xi.size))
        attenuates = xi < _jump(self)[0]
        edges[1, attenuates] = self.dip(xi[attenuates])[1]
        return edges

    def dip(self, xi: np.ndarray) -> np.ndarray:
        """Where g crosses the level: `upper` is inf if g stays below, and both are 0 if it stays above."""

        def excess(log_gamma: np.ndarray, xi: np.ndarray) -> np.ndarray:
            return np.log(self.continuous(xi, np.exp(log_gamma)) / self.level)

        scan = np.outer(np.abs(np.log(xi)) + REACH, np.sinh(np.linspace(-3, 3, 13)) / np.sinh(3))
        scanned = excess(scan, xi[:, None])
        lowest = scanned.argmin(axis=1)
        bottom, depth = scan[np.arange(xi.size), lowest], scanned.min(axis=1)
        # A shallow dip can hide between the scanned points.
        unsure = np.flatnonzero((depth >= 0) & (lowest > 0) & (lowest < scan.shape[1] - 1))
        found = find_minimum(
            excess, [scan[unsure, lowest[unsure] + k] for k in (-1, 0, 1)], args=(xi[unsure],)
        )
        bottom[unsure], depth[unsure] = found.x, found.f_x

        edges = np.where(depth < 0, [[0.0], [np.inf]], 0.0)
        for edge, side in zip(edges, (-1, 1), strict=True):
            outside = np.where(scanned > 0, side * (scan - bottom[:, None]), -1)
            distance = np.where(outside > 0, outside, np.inf).min(axis=1)
            crosses = (depth < 0) & np.isfinite(distance)
            bracket = np.sort([bottom[crosses], (bottom + side * distance)[crosses]], axis=0)
            root = find_root(excess, tuple(bracket), args=(xi[crosses],), tolerances={"xatol": 1e-11})
            edge[crosses] = np.exp(root.x)
        return edges

    def cost_of_attenuating(self, xi: float) -> float:
        """J₁(upper) − J₁(0) of eq. 6, times a positive factor."""
        upper = self.dip(np.array([xi]))[1, 0]
        if upper == 0:
            return 1.0
        log_density = self.continuous.log_density
        assert log_density is not None

        def integrand(log_gamma: np.ndarray) -> np.ndarray:
            gamma = np.exp(log_gamma)
            weight = 2 * log_gamma + log_density(np.full_like(gamma, xi), gamma, **self.continuous.parameters)
            return (self.continuous(xi, gamma) - self.level) * np.exp(weight - weight.max())

        return float(fixed_quad(integrand, -30, np.log(min(upper, 1e6 * (1 + xi))), n=500)[0])


@lru_cache(maxsize=64)
def _screen(binary: BinaryEstimator) -> np.ndarray:
    """The dips at `SCREEN_XI`, after one that holds every γ and before one that holds none."""
    return np.column_stack([[0, np.inf], binary.dip(SCREEN_XI), [0, 0]])


@lru_cache(maxsize=64)
def _jump(binary: BinaryEstimator) -> tuple[float, float]:
    """The ξ from which BG1 passes every bin, and a γ that is inside the dip of every lower ξ."""

    def cost(log_xi: float) -> float:
        return binary.cost_of_attenuating(np.exp(log_xi))

    never = cost(JUMP_RANGE[1]) < 0
    last = np.exp(JUMP_RANGE[1] if never else brentq(cost, *JUMP_RANGE, xtol=1e-12))
    lower, upper = binary.dip(np.array([last]))[:, 0]
    return np.inf if never else last, min(2 * lower, (lower + upper) / 2)
