"""Complex (DFT) coefficients whose magnitude has the prior a^(ν−1)·exp(−ba) (Jensen & Hendriks 2012).

The posterior's moments are U(t)/U(0), with U(t) = ∫₀^∞ a^(ν−1+t)·exp(−a² − ba)·I₀(2a√γ) da and b² = ν(ν+1)/ξ.
Writing I₀ as its integral over the phase error θ leaves U(t) = mean over θ of S(ν−1+t, b/2 − √γ·cos θ).
"""

import mpmath as mp
import numpy as np

from gaintables.errors import GaintablesError
from gaintables.estimators.cylinder import growth, log_scaled_moment
from gaintables.estimators.expansion import Number

MAX_PHASES = 2**16
AGREEMENT = 2e-11  # between the rules of n and 2n points; the finer one is then far better still


def stsa(xi: Number, gamma: Number, nu: float) -> Number:
    """E[A] / |Y|."""
    if isinstance(xi, np.ndarray):
        _, (evidence, first) = _phase_means(xi, gamma, nu)
    else:
        evidence, first = _magnitude_integrals(xi, gamma, mp.mpf(nu))
    return first / evidence / gamma**0.5


def log_density(xi: np.ndarray, gamma: np.ndarray, nu: float) -> np.ndarray:
    """log p(γ), up to a term in ξ alone."""
    log_scale, (evidence, _) = _phase_means(xi, gamma, nu)
    return log_scale + np.log(evidence) - gamma


def _magnitude_integrals(xi: Number, gamma: Number, nu: Number) -> tuple[Number, Number]:
    """U(0) and U(1) from their definition, over a common factor."""
    b, r = mp.sqrt(nu * (nu + 1) / xi), mp.sqrt(gamma)
    z = b / 2 - r
    peak = (mp.sqrt(z * z + 2 * nu) - z) / 2  # of a^ν·exp(−a² − 2za)
    knee = min(1 / (1 + b + r), peak / 2)

    def integrand(a: Number) -> Number:
        """Both at once, as real and imaginary part, without the factor a^(ν−1). `quad` wants them near 1."""
        return (
            mp.mpc(1, a / peak)
            * mp.besseli(0, 2 * a * r)
            * mp.exp((peak - a) * (peak + a + b) - 2 * peak * r)
        )

    # Up to the knee, integrating over (a/knee)^ν removes the singularity of a^(ν−1).
    power = min(nu, 1)
    head = mp.quad(lambda u: u ** (nu / power - 1) * integrand(knee * u ** (1 / power)), [0, 1])
    breaks = {knee * 8**k for k in range(int(mp.log(peak / knee, 8)) + 1)}
    breaks |= {max(peak - 4, knee), peak, peak + min(4, 4 * peak), peak + 4, mp.inf}
    tail = mp.quad(lambda a: (a / peak) ** nu / a * integrand(a), sorted(breaks))
    total = head * (knee / peak) ** nu / power + tail
    return total.real, total.imag * peak


def _phase_means(xi: np.ndarray, gamma: np.ndarray, nu: float) -> tuple[np.ndarray, np.ndarray]:
    """A log scale, and U(0) and U(1) over that scale, for flat arrays.

    The integrand is periodic, so the trapezoid rule converges geometrically; each point's rule is doubled
    until it settles. Substituting tan(θ/2) = squeeze·tan(φ/2) first widens the peak at θ = 0.
    """
    swing = 2 * np.sqrt(gamma)
    nearest = np.sqrt(nu * (nu + 1) / xi) / 2 - swing / 2
    peak_width = np.where(nearest > 0, 4 + nearest, 16 / (4 + np.abs(nearest)))
    squeeze2 = peak_width / (peak_width + swing)
    log_peak = log_scaled_moment(nearest, nu - 1)

    def total(points: np.ndarray, half_turns: np.ndarray) -> np.ndarray:
        sums = []
        for part in np.array_split(points[:, None], 1 + points.size * half_turns.size // 2**16):
            sine2 = squeeze2[part] * np.sin(np.pi / 2 * half_turns) ** 2
            norm = sine2 + np.cos(np.pi / 2 * half_turns) ** 2
            z = nearest[part] + swing[part] * sine2 / norm
            shift = growth(z) - growth(nearest[part]) - log_peak[part]
            sums.append([(np.exp(log_scaled_moment(z, t) + shift) / norm).sum(1) for t in (nu - 1, nu)])
        return np.concatenate(sums, axis=1)

    unsettled, count = np.arange(xi.size), 2
    means = (total(unsettled, np.array([0.0, 1.0])) / 2 + total(unsettled, np.array([0.5]))) / count
    while unsettled.size:
        if count == MAX_PHASES:
            at = unsettled[0]
            raise GaintablesError(f"xi={xi[at]:g}, gamma={gamma[at]:g} is too extreme: use a narrower range")
        between = total(unsettled, (np.arange(count) + 0.5) / count) / count
        change = np.abs(between / means[:, unsettled] - 1).max(axis=0)
        means[:, unsettled] = (means[:, unsettled] + between) / 2
        # Rounding in z² blurs the weights of a very tall peak, but both means alike.
        unsettled = unsettled[change > AGREEMENT + 2e-15 * growth(nearest[unsettled])]
        count *= 2
    return log_peak + growth(nearest) + np.log(squeeze2) / 2, means
