"""A gain formula together with its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import mpmath as mp
import numpy as np
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError
from gaintables.estimators.expansion import PRECISION_LOCK, Number

PARAMETER_RANGES = {
    "nu": (1e-3, 100.0),
    "beta": (-20.0, 20.0),
    "p": (-20.0, 20.0),
    "q": (0.0, 0.999),
    "floor": (1e-6, 1.0),
}
BLOCK = 2**14  # points at a time: a formula's temporaries then stay in the cache


@dataclass(frozen=True)
class Estimator:
    name: str
    domain: str
    formula: Callable[..., Number]
    parameters: Mapping[str, float] = field(default_factory=dict)
    # log p(γ) up to a term in ξ. Only magnitude-MMSE estimators give it, and only they have binary gains.
    log_density: Callable[..., np.ndarray] | None = None

    def __call__(self, xi: ArrayLike, gamma: ArrayLike) -> np.ndarray:
        """The gain in float64 at positive, finite SNRs."""
        xi, gamma = np.broadcast_arrays(np.asarray(xi, float), np.asarray(gamma, float))
        gain = np.empty(xi.shape)
        with np.errstate(under="ignore"):
            for start in range(0, gain.size, BLOCK):
                block = slice(start, start + BLOCK)
                gain.reshape(-1)[block] = self.formula(xi.flat[block], gamma.flat[block], **self.parameters)
        return gain

    def by_mpmath(self, xi: float, gamma: float) -> float:
        """The gain straight from the formula, without expansions: slow, and the check on everything else."""
        with PRECISION_LOCK, mp.workdps(20):
            return float(self.formula(mp.mpf(float(xi)), mp.mpf(float(gamma)), **self.parameters))

    def with_parameters(self, **changes: Any) -> Self:
        for key, value in changes.items():
            if key not in self.parameters:
                takes = ", ".join(self.parameters) or "none"
                raise GaintablesError(f"{self.name} has no parameter {key!r}: it takes {takes}")
            low, high = PARAMETER_RANGES[key]
            if not (isinstance(value, Real) and low <= float(value) <= high):
                raise GaintablesError(f"{key} must be a number from {low:g} to {high:g}, not {value!r}")
        merged = {key: float(value) for key, value in {**self.parameters, **changes}.items()}
        if "beta" in merged and min(merged["p"], merged["p"] + merged["beta"]) <= -2 * merged["nu"]:
            raise GaintablesError("the posterior's moments diverge: keep both p and beta + p above -2 nu")
        return replace(self, parameters=merged)

    def __hash__(self) -> int:
        return hash((self.formula, *self.parameters.values()))
