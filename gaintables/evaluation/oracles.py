"""Systems that are told part of the truth, composed from the frame loop's stages."""

from dataclasses import dataclass

import numpy as np

from gaintables.enhancer.stages import Stages
from gaintables.errors import GaintablesError
from gaintables.evaluation.trials import Output, Recording
from gaintables.methods import MethodLike, time_constant
from gaintables.runtime.durations import smoothing_factor
from gaintables.runtime.estimator import TINY_POWER

# Jensen & Hendriks smooth the true noise periodogram recursively, but give no constant.
TRUE_NOISE_TIME = time_constant(0.9, 0.016)


@dataclass(frozen=True)
class Oracle:
    """One of the papers' methods, with what it would estimate taken from the clean speech and the noise.

    Args:
        method: The method or its name, or a table or its name or path.
        noise: Take the true noise's periodogram as the noise PSD (Shi et al. eq. 51).
        polarity: Give their Algorithm 1 the true magnitudes. This needs a DCT method.
        variances: Take ξ from the clean speech, and smooth the true noise (Jensen & Hendriks §V-B).
    """

    method: MethodLike
    noise: bool = False
    polarity: bool = False
    variances: bool = False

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
            noise_psd = periodogram if self.noise else true_noise_psd(stages, noise)
            gamma = np.abs(noisy) ** 2 / noise_psd
            # The last frame's clean magnitude stands in for its estimate.
            speech_snr = np.pad(np.abs(clean) ** 2 / noise_psd, ((1, 0), (0, 0)))[:-1]
            xi = stages.decision_directed(speech_snr, gamma)
        else:
            xi, gamma, noise_psd = stages.estimate(noisy, periodogram if self.noise else None)
        gain = stages.look_up(xi, gamma)
        if not self.polarity:
            return clean, stages.apply(noisy, gain, gamma, noise_psd)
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


def is_dct(method: MethodLike) -> bool:
    return not np.iscomplexobj(Stages(method, 16000).analyse(np.zeros(1)))


def _analyse(stages: Stages, recording: Recording) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    clean, noisy = stages.analyse(recording.clean), stages.analyse(recording.noisy)
    # In double precision the difference is exact, so the three always obey Y = X + D.
    return clean, noisy, noisy.astype(np.promote_types(noisy.dtype, np.float64)) - clean


def true_noise_psd(stages: Stages, noise: np.ndarray) -> np.ndarray:
    """The running mean of the noise's periodogram, divided by its weight so far for an unbiased start."""
    from scipy.signal import lfilter

    periodogram = np.abs(noise) ** 2 + TINY_POWER
    recursion = [1], [1, -smoothing_factor(TRUE_NOISE_TIME, stages.hop / stages.rate)]
    return lfilter(*recursion, periodogram, axis=0) / lfilter(*recursion, np.ones(len(periodogram)))[:, None]
