"""Measures of an enhanced signal against the clean one. Signals are one channel, of equal length."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError

FRAME_SECONDS = 0.032
SEGMENT_LIMITS_DB = (-10.0, 35.0)  # without them, pauses and perfect frames would decide the mean
LIMIT_DB = 150.0  # beyond float32's precision; keeps the score of a perfect copy finite


def comparable(clean: ArrayLike, estimate: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both signals as float64, if one can be scored against the other."""
    clean, estimate = np.asarray(clean, np.float64), np.asarray(estimate, np.float64)
    if clean.ndim != 1 or clean.shape != estimate.shape:
        raise GaintablesError(
            f"a measure needs two mono signals of equal length, not {clean.shape} and {estimate.shape}"
        )
    if not (np.isfinite(clean).all() and np.isfinite(estimate).all()):
        raise GaintablesError("a signal holds NaN or infinity")
    if not clean.any():
        raise GaintablesError("the clean signal is silent")
    return clean, estimate


def frames(signal: np.ndarray, rate: int, hop_seconds: float) -> np.ndarray:
    """A view of the signal's whole 32 ms frames."""
    size = round(FRAME_SECONDS * rate)
    if len(signal) < size:
        raise GaintablesError("the signal is shorter than one 32 ms frame")
    return sliding_window_view(signal, size)[:: round(hop_seconds * rate)]


def si_sdr(clean: ArrayLike, estimate: ArrayLike) -> float:
    """Scale-invariant signal-to-distortion ratio in dB, with the means removed."""
    clean, estimate = comparable(clean, estimate)
    if np.ptp(clean) == 0 or np.ptp(estimate) == 0:
        raise GaintablesError("a signal is silent or constant")
    clean, estimate = clean - clean.mean(), estimate - estimate.mean()
    target = clean * (clean @ estimate) / (clean @ clean)
    with np.errstate(divide="ignore"):
        ratio_db = 10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2))
    return float(np.clip(ratio_db, -LIMIT_DB, LIMIT_DB))


def segmental_snr(clean: ArrayLike, estimate: ArrayLike, rate: int) -> float:
    """The mean SNR in dB of 32 ms Hann frames, 8 ms apart, each limited to −10…35 dB.

    Frames in which the clean signal is digital silence have no SNR, and are left out.
    """
    clean, estimate = comparable(clean, estimate)
    speech, error = (frames(signal**2, rate, 0.008) for signal in (clean, estimate - clean))
    weights = np.hanning(speech.shape[1] + 2)[1:-1] ** 2
    speech, error = (np.einsum("fn,n->f", power, weights) for power in (speech, error))
    sounding = speech > 0
    if not sounding.any():
        raise GaintablesError("the clean signal is silent in every whole frame")
    with np.errstate(divide="ignore"):
        snr_db = 10 * np.log10(speech[sounding] / error[sounding])
    return float(np.clip(snr_db, *SEGMENT_LIMITS_DB).mean())
