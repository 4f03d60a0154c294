"""Real (DCT) coefficients with a Laplacian speech prior (Shi et al. 2023).

The posterior of |X| mixes two truncated Gaussians: X has the sign of Y, or the opposite one. Averaging over
the two equals the paper's eq. 46, which as printed cancels about 0.4/ξ digits.
"""

import numpy as np

from gaintables.estimators.cylinder import growth, log_scaled_moment, mean_log
from gaintables.estimators.expansion import Number, exp


def lsa(xi: Number, gamma: Number) -> Number:
    """exp E[log |X|] / |Y|."""
    same, opposite = _arguments(xi, gamma)
    odds = _moment_ratio(0, opposite, same)
    return (2 / gamma) ** 0.5 * exp((mean_log(same) + odds * mean_log(opposite)) / (1 + odds))


def stsa(xi: Number, gamma: Number) -> Number:
    """E[|X|] / |Y|."""
    same, opposite = _arguments(xi, gamma)
    first = _moment_ratio(1, same, same) + _moment_ratio(1, opposite, same)
    return (2 / gamma) ** 0.5 * first / (1 + _moment_ratio(0, opposite, same))


def log_density(xi: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """log p(γ), up to a term in ξ alone."""
    same, opposite = _arguments(xi, gamma)
    log_total = log_scaled_moment(same, 0) + growth(same) + np.log1p(_moment_ratio(0, opposite, same))
    return log_total - gamma / 2 - np.log(gamma) / 2


def _arguments(xi: Number, gamma: Number) -> tuple[Number, Number]:
    return xi**-0.5 - (gamma / 2) ** 0.5, xi**-0.5 + (gamma / 2) ** 0.5


def _moment_ratio(t: int, z: Number, reference: Number) -> Number:
    """S(t, z) / S(0, reference)."""
    return exp(log_scaled_moment(z, t) - log_scaled_moment(reference, 0) + (growth(z) - growth(reference)))
