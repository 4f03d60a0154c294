"""The estimators by name."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaintables.errors import GaintablesError
from gaintables.estimators import chi, gamma_prior, gaussian, laplacian, presence
from gaintables.estimators.binary import BinaryEstimator
from gaintables.estimators.estimator import Estimator

CONTINUOUS = {
    estimator.name: estimator
    for estimator in (
        Estimator("n-lsa", "dct", gaussian.lsa),
        Estimator("n-stsa", "dct", gaussian.stsa, {}, gaussian.log_density),
        Estimator("l-lsa", "dct", laplacian.lsa),
        Estimator("l-stsa", "dct", laplacian.stsa, {}, laplacian.log_density),
        Estimator("em-lsa", "dft", chi.lsa),
        Estimator("em-stsa", "dft", chi.stsa, {}, chi.log_density),
        Estimator("om-lsa", "dft", presence.om_lsa, {"q": 0.5, "floor": 0.1}),
        Estimator("sg-lsa", "dft", chi.lsa, {"nu": 0.3}),
        Estimator("chi-mmse", "dft", chi.stsa, {"nu": 0.2}, chi.log_density),
        Estimator("beta-order", "dft", chi.beta_order, {"nu": 1.0, "beta": 0.5, "p": 0.1}),
        Estimator("cg-mmse", "dft", gamma_prior.stsa, {"nu": 0.6}, gamma_prior.log_density),
    )
}
BINARY = ("bg1", "bg2")
NAMES = (*CONTINUOUS, *BINARY)
SNR_RANGE = (1e-30, 1e30)


def find(name: str, /, **parameters: Any) -> Estimator | BinaryEstimator:
    """The estimator of that name, with its default parameters where none are given."""
    if not isinstance(name, str) or name not in NAMES:
        raise GaintablesError(f"there is no estimator {name!r}: choose from {', '.join(NAMES)}")
    if name in BINARY:
        return _binary(name, **parameters)
    return CONTINUOUS[name].with_parameters(**parameters)


def _binary(name: str, /, estimator: str = "cg-mmse", floor: Any = 0.0, **parameters: Any) -> BinaryEstimator:
    suitable = [key for key, candidate in CONTINUOUS.items() if candidate.log_density]
    if estimator not in suitable:
        raise GaintablesError(
            f"{name} needs a magnitude-MMSE estimator, not {estimator!r}: choose from {', '.join(suitable)}"
        )
    if not (isinstance(floor, Real) and 0 <= float(floor) <= 0.99):
        raise GaintablesError(f"floor must be a linear gain from 0 to 0.99, not {floor!r}")
    return BinaryEstimator(name, CONTINUOUS[estimator].with_parameters(**parameters), float(floor))


def exact(name: str, xi: ArrayLike, gamma: ArrayLike, **parameters: float | str) -> NDArray[np.float64]:
    """Compute an estimator's gain to 1e-10, without a table.

    A call that reaches a new range of SNRs or uses new parameters first has mpmath expand the formula there,
    which takes up to a few seconds.

    Args:
        name: An estimator, such as "em-lsa".
        xi: A priori SNRs, as linear power ratios from 1e-30 to 1e30.
        gamma: A posteriori SNRs, likewise. They broadcast with `xi`.
        **parameters: Those of `nu`, `beta`, `p`, `q`, `floor` and `estimator` that the estimator has.

    Returns:
        The linear gains in float64, or a number for two numbers.
    """
    estimator = find(name, **parameters)
    xi, gamma = _snr("xi", xi), _snr("gamma", gamma)
    try:
        np.broadcast_shapes(xi.shape, gamma.shape)
    except ValueError:
        raise GaintablesError(f"xi {xi.shape} and gamma {gamma.shape} need shapes that broadcast") from None
    return estimator(xi, gamma)[()]


def _snr(name: str, values: ArrayLike) -> np.ndarray:
    snr = np.asarray(values)
    if snr.dtype.kind not in "iuf":
        raise GaintablesError(f"{name} must hold real numbers, not {snr.dtype}")
    snr = snr.astype(float, copy=False)
    outside = ~((snr >= SNR_RANGE[0]) & (snr <= SNR_RANGE[1]))
    if outside.any():
        raise GaintablesError(
            f"{name} holds {snr[outside][0]:g}: pass linear SNRs from {SNR_RANGE[0]:g} to {SNR_RANGE[1]:g}, "
            "not dB (use 10 ** (dB / 10))"
        )
    return snr
