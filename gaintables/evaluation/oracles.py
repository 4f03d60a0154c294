"""Systems that are told part of the truth, composed from the frame loop's stages."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaintables.enhancer.stages import Stages
from gaintables.errors import GaintablesError
from gaintables.evaluation.trials import Output, Recording
from gaintables.methods import time_constant
from gaintables.runtime.shaping import TINY_POWER

# Jensen & Hendriks smooth the true noise periodogram recursively, but give no constant.
TRUE_NOISE_TIME = time_constant(0.9, 0.016)


@dataclass(frozen=True)
class Oracle:
    """One of the papers' methods, with what it would estimate taken from the clean speech and the noise."""

    method: Any
    noise: bool = False  # the noise power is the noise's periodogram (Shi et al. eq. 51)
    polarity: bool = False  # their Algorithm 1 is given the true magnitudes
    variances: bool = False  # ξ follows the clean speech, and the noise is smoothed (Jensen & Hendriks §V-B)

    def check(self) -> None:
        """Refuse a system that could score no file, before any is read."""
        Stages(self.method, 16000).look_up(1, 1)  # refuses a fitted model
        if self.polarity and not is_dct(self.method):
            raise GaintablesError("oracle polarity needs a DCT method, such as n-lsa or l-lsa")

    def __call__(self, recording: Recording) -> Output:
        clean, estimate = self.spectra(recording)
        audio = Stages(self.method, recording.rate).synthesise(estimate, len(recording.noisy))
        return Output(audio, None if np.iscomplexobj(clean) else lambda: (clean, estimate))

    def spectra(self, recording: Recording) -> tuple[np.ndarray, np.ndarray]:
        """The clean spectra and their estimate."""
        stages = Stages(self.method, recording.rate)
        clean, noisy, noise = _analyse(stages, recording)
        periodogram = np.abs(noise) ** 2 + TINY_POWER
        if self.variances:
            noise_power = periodogram if self.noise else _smoothed(stages, periodogram)
            gamma = np.abs(noisy) ** 2 / noise_power
            xi = _directed_by_truth(stages, np.abs(clean) ** 2 / noise_power, gamma)
        else:
            xi, gamma, noise_power = stages.estimate(noisy, periodogram if self.noise else None)
        gain = stages.look_up(xi, gamma)
        if not self.polarity:
            return clean, stages.apply(noisy, gain, gamma, noise_power)
        flipped = (np.abs(noisy) < np.abs(noise)) & (np.abs(clean) < np.abs(noise))
        return clean, np.where(flipped, -gain, gain) * noisy


def ideal_binary_mask(recording: Recording) -> Output:
    """Jensen & Hendriks eq. 1, in their frames, with a threshold of 0 dB and gains of 0 and 1."""
    stages = Stages("cg-mmse", recording.rate)
    clean, noisy, noise = _analyse(stages, recording)
    return Output(stages.synthesise(noisy * (np.abs(clean) > np.abs(noise)), len(recording.noisy)))


ORACLES = {
    "n-poe-o": Oracle("n-lsa", polarity=True),
    "l-poe-o": Oracle("l-lsa", polarity=True),
    "cg-mmse-var": Oracle("cg-mmse", variances=True),
    "bg-var": Oracle("bg-dd", variances=True),
    "bg1-var": Oracle("bg1", variances=True),
    "bg2-var": Oracle("bg2", variances=True),
}


def is_dct(method: Any) -> bool:
    return not np.iscomplexobj(Stages(method, 16000).analyse(np.zeros(1)))


def _analyse(stages: Stages, recording: Recording) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    clean, noisy = stages.analyse(recording.clean), stages.analyse(recording.noisy)
    # In double precision the difference is exact, so the three always obey Y = X + D.
    return clean, noisy, noisy.astype(np.promote_types(noisy.dtype, np.float64)) - clean


def _keep(stages: Stages, time: float) -> float:
    return math.exp(-stages.hop / stages.rate / time) if time else 0.0


def _smoothed(stages: Stages, periodogram: np.ndarray) -> np.ndarray:
    """A recursive average, divided by the weight that it has gathered so that it starts without bias."""
    from scipy.signal import lfilter

    recursion = [1], [1, -_keep(stages, TRUE_NOISE_TIME)]
    return lfilter(*recursion, periodogram, axis=0) / lfilter(*recursion, np.ones(len(periodogram)))[:, None]


def _directed_by_truth(stages: Stages, clean_snr: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """The decision-directed ξ, with the last frame's clean magnitude in place of its estimate."""
    alpha = _keep(stages, stages.method.xi_time)
    previous = np.pad(clean_snr, ((1, 0), (0, 0)))[:-1]
    xi = alpha * previous + (1 - alpha) * np.maximum(gamma - 1, 0)
    return np.maximum(xi, 10 ** (stages.method.xi_floor_db / 10))
