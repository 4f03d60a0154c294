"""The two papers' measures of phase, magnitude and polarity.

They analyse finished audio in frames of their own, so any two systems can be compared.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct, rfft

from gaintables.errors import GaintablesError
from gaintables.evaluation.measures import LIMIT_DB, comparable, frames

FRAMES_AT_ONCE = 256  # a long file's spectra at a 4 ms hop would not fit in memory


def phase_deviation(clean: ArrayLike, estimate: ArrayLike, noisy: ArrayLike, rate: int) -> float:
    """The mean of (cos(φY − φX) − cos(φY − φX̂))² over the bins where the clean signal X has a phase."""
    signals = (*comparable(clean, estimate), comparable(clean, noisy)[1])
    total, bins = 0.0, 0
    for x, x_hat, y in _spectra(signals, rate, 0.004, _chebyshev, rfft):
        total += np.sum((_cosine_between(y, x) - _cosine_between(y, x_hat))[x != 0] ** 2)
        bins += int(np.count_nonzero(x))
    return _share(total, bins)


def magnitude_distortion(clean: ArrayLike, estimate: ArrayLike, rate: int) -> float:
    """D_magn (Jensen & Hendriks eq. 16), in dB relative to the energy of the clean magnitudes."""
    error = energy = 0.0
    for x, x_hat in _spectra(comparable(clean, estimate), rate, 0.016, _root_hann, rfft):
        error += np.sum((np.abs(x) - np.abs(x_hat)) ** 2)
        energy += np.sum(np.abs(x) ** 2)
    return float(10 * np.log10(max(_share(error, energy), 10 ** (-LIMIT_DB / 10))))


def polarity_accuracy(clean: ArrayLike, estimate: ArrayLike, rate: int) -> float:
    """The percentage of the clean signal's non-zero DCT coefficients whose sign the estimate has too."""
    right = signed = 0
    for x, x_hat in _spectra(comparable(clean, estimate), rate, 0.008, np.hamming, dct):
        right += _right_signs(x, x_hat)
        signed += int(np.count_nonzero(x))
    return 100 * _share(right, signed)


def coefficient_polarity_accuracy(clean: np.ndarray, estimate: np.ndarray) -> float:
    """The same for coefficients that are already at hand."""
    return 100 * _share(_right_signs(clean, estimate), int(np.count_nonzero(clean)))


def _right_signs(clean: np.ndarray, estimate: np.ndarray) -> int:
    return int(np.count_nonzero(np.sign(clean) * np.sign(estimate) > 0))


def _share(part: float, whole: float) -> float:
    if whole == 0:
        raise GaintablesError("the clean signal is silent in every whole frame")
    return float(part / whole)


def _spectra(
    signals: tuple[np.ndarray, ...],
    rate: int,
    hop_seconds: float,
    window: Callable[[int], np.ndarray],
    transform: Callable[[np.ndarray], np.ndarray],
) -> Iterator[list[np.ndarray]]:
    framed = [frames(signal, rate, hop_seconds) for signal in signals]
    count, size = framed[0].shape
    for start in range(0, count, FRAMES_AT_ONCE):
        yield [transform(each[start : start + FRAMES_AT_ONCE] * window(size)) for each in framed]


def _cosine_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A bin that a mask has emptied has no phase of its own, and counts as keeping the other's."""
    product = a * b.conj()
    return np.divide(product.real, np.abs(product), out=np.ones(product.shape), where=product != 0)


def _root_hann(size: int) -> np.ndarray:
    return np.sin(np.pi * np.arange(size) / size)


@cache
def _chebyshev(size: int) -> np.ndarray:
    from scipy.signal.windows import chebwin

    # SciPy advises against side lobes this high, but they are part of the measure's definition.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return chebwin(size, at=25)
