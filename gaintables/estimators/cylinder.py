"""S(t, z) = ∫₀^∞ uᵗ exp(−u² − 2zu) du, the posterior moments of every prior with an exponential tail."""

import mpmath as mp
import numpy as np

from gaintables.estimators.expansion import Number, expanded


def moment(t: Number, z: Number) -> Number:
    """S(t, z), a scaled parabolic cylinder function, in the form that does not cancel on each side of 0."""
    half = (mp.mpf(t) + 1) / 2
    if z > 0:
        return mp.gamma(2 * half) / 4**half * mp.hyperu(half, 0.5, z * z)
    even = mp.gamma(half) / 2 * mp.hyp1f1(half, 0.5, z * z)
    return even - z * mp.gamma(half + 0.5) * mp.hyp1f1(half + 0.5, 1.5, z * z)


def growth(z: Number) -> Number:
    """The part of log S(t, z) that would overflow a float: z² where z is negative."""
    return np.minimum(z, 0) ** 2 if isinstance(z, np.ndarray) else min(z, 0) ** 2


@expanded
def log_scaled_moment(z: Number, t: Number) -> Number:
    """log S(t, z) − growth(z)."""
    with mp.extraprec(2 * max(mp.mag(z), 0)):
        return mp.log(moment(t, z)) - growth(z)


@expanded
def mean_log(z: Number) -> Number:
    """The mean of log u under exp(−u² − 2zu)."""
    with mp.extraprec(2 * max(mp.mag(z), 0)):
        return mp.diff(lambda t: moment(t, z), 0) / moment(0, z)
