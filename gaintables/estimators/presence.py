"""Gains under speech presence uncertainty (Cohen & Berdugo 2001). ξ is the SNR given that speech is there."""

from gaintables.estimators import chi
from gaintables.estimators.expansion import Number, exp


def om_lsa(xi: Number, gamma: Number, q: float, floor: float) -> Number:
    """The geometric mean of the LSA gain and the floor G_min, weighted by the speech presence probability.

    `q` is the a priori probability that speech is absent.
    """
    odds_of_absence = q / (1 - q) * (1 + xi) * exp(-gamma * xi / (1 + xi))
    spp = 1 / (1 + odds_of_absence)
    return chi.lsa(xi, gamma) ** spp * floor ** (1 - spp)
