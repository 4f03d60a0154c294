"""What a method does to the demo clip, and how quickly."""

import timeit
from dataclasses import dataclass

import numpy as np

from gaintables.enhancer import enhance
from gaintables.evaluation.measures import segmental_snr, si_sdr
from gaintables.methods import MethodLike


@dataclass(frozen=True)
class Measured:
    enhanced: np.ndarray
    scores_db: dict[str, tuple[float, float]]  # before and after
    times_real_time: float


def measure(clean: np.ndarray, noisy: np.ndarray, rate: int, method: MethodLike) -> Measured:
    enhanced = enhance(noisy, rate, method)
    seconds = np.median(timeit.repeat(lambda: enhance(noisy, rate, method), number=1, repeat=15))
    scores = {
        "SI-SDR": (si_sdr(clean, noisy), si_sdr(clean, enhanced)),
        "Segmental SNR": (segmental_snr(clean, noisy, rate), segmental_snr(clean, enhanced, rate)),
    }
    return Measured(enhanced, scores, len(noisy) / rate / float(seconds))
