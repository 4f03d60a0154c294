"""Real (DCT) coefficients with a Gaussian speech prior (Shi et al. 2023)."""

import mpmath as mp
import numpy as np

from gaintables.estimators.expansion import Number, exp, expanded


def lsa(xi: Number, gamma: Number) -> Number:
    """exp E[log |X|] / |Y|, eq. 26."""
    q = xi / (1 + xi)
    return (q / gamma) ** 0.5 * exp(_mean_log(q * gamma))


def stsa(xi: Number, gamma: Number) -> Number:
    """E[|X|] / |Y|."""
    q = xi / (1 + xi)
    return (q / gamma) ** 0.5 * exp(_log_mean(q * gamma))


def log_density(xi: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """log p(γ), up to a term in ξ alone."""
    return -gamma / (2 * (1 + xi)) - np.log(gamma) / 2


@expanded
def _mean_log(v: Number) -> Number:
    """E[log |u|] for a normal u of mean √v and variance 1.

    Eq. 26's v/2·₂F₂(1, 1; 3/2, 2; −v/2) is this derivative of ₁F₁, which mpmath sums far faster at large v.
    """
    return mp.diff(lambda t: mp.hyp1f1(-t / 2, 0.5, -v / 2), 0) - (mp.euler + mp.log(2)) / 2


@expanded
def _log_mean(v: Number) -> Number:
    """log E[|u|] for the same u."""
    return mp.log(mp.sqrt(v) * mp.erf(mp.sqrt(v / 2)) + mp.sqrt(2 / mp.pi) * mp.exp(-v / 2))
