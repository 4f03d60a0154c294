"""Complex (DFT) coefficients whose magnitude has the prior a^(2ν−1)·exp(−νa²/ξ). ν = 1 is Gaussian speech.

With q = ξ/(ν + ξ), the posterior's moments are E[Aᵗ] = q^(t/2)·K(t)/K(0), where
K(t) = Γ(ν + t/2)·₁F₁(ν + t/2; 1; qγ).
"""

import mpmath as mp
import numpy as np

from gaintables.estimators.expansion import Number, exp, expanded


def lsa(xi: Number, gamma: Number, nu: float = 1.0) -> Number:
    """exp E[log A] / |Y|."""
    q = xi / (nu + xi)
    return (q / gamma) ** 0.5 * exp(_mean_log(q * gamma, nu))


def beta_order(xi: Number, gamma: Number, nu: float, beta: float, p: float) -> Number:
    """(E[A^(β+p)] / E[Aᵖ])^(1/β) / |Y|, which minimises the mean of Aᵖ·(A^β − Â^β)²."""
    q = xi / (nu + xi)
    return (q / gamma) ** 0.5 * exp(_log_power_mean(q * gamma, nu, beta, p))


def stsa(xi: Number, gamma: Number, nu: float = 1.0) -> Number:
    """E[A] / |Y|."""
    return beta_order(xi, gamma, nu, beta=1.0, p=0.0)


def log_density(xi: np.ndarray, gamma: np.ndarray, nu: float = 1.0) -> np.ndarray:
    """log p(γ), up to a term in ξ alone."""
    return _log_evidence(xi / (nu + xi) * gamma, nu) - nu / (nu + xi) * gamma


def _moment(t: Number, z: Number, nu: Number) -> Number:
    """K(t)·exp(−z), by Kummer's transformation."""
    with mp.extraprec(max(-mp.mag(nu), 0)):  # or 1 − ν would round a small ν away
        return mp.gamma(nu + t / 2) * mp.hyp1f1(1 - nu - t / 2, 1, -z)


@expanded
def _mean_log(z: Number, nu: Number) -> Number:
    return mp.diff(lambda t: _moment(t, z, nu), 0) / _moment(0, z, nu)


@expanded
def _log_power_mean(z: Number, nu: Number, beta: Number, p: Number) -> Number:
    if beta == 0:
        return _mean_log(z, nu + p / 2)
    with mp.extraprec(max(-mp.mag(beta), 0)):
        return mp.log(_moment(beta + p, z, nu) / _moment(p, z, nu)) / beta


@expanded
def _log_evidence(z: Number, nu: Number) -> Number:
    return mp.log(_moment(0, z, nu))
