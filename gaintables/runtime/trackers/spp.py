"""Noise tracking by the speech presence probability, SPP (Gerkmann & Hendriks 2012)."""

import math

import numpy as np

from gaintables.runtime.elementary import logistic
from gaintables.runtime.estimator import Frame
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import WIDTH, Lanes, load, store, where
from gaintables.runtime.internals.structs import Struct, Vector
from gaintables.runtime.stft import Stft
from gaintables.runtime.trackers.tracker import Tracker

MAX_SPP = 0.99  # where the smoothed SPP is above it; otherwise a rise in the noise would never be followed


class Presence(Struct, frozen=True):
    """The log2 odds of speech are slope·γ − bias."""

    slope: float
    bias: float

    @classmethod
    def at_snr(cls, snr_db: float, is_complex: bool) -> "Presence":
        """For Gaussian coefficients, equal priors, and that SNR wherever speech is present."""
        snr, half_degrees = 10 ** (snr_db / 10), 1 if is_complex else 0.5
        slope = half_degrees * snr / (1 + snr) * math.log2(math.e)
        return cls(slope=slope, bias=half_degrees * math.log2(1 + snr))


@inlined
def spp_at(gamma: Lanes, slope: float, bias: float) -> Lanes:
    return logistic(gamma * slope - bias)


class SppTracker(Tracker):
    """Its state is the noise PSD and the smoothed SPP."""

    presence: Presence
    noise_alpha: float
    spp_alpha: float

    def __init__(self, stft: Stft, **settings: object) -> None:
        state = np.repeat(np.array([0, 0.5], np.float32), stft.width)
        super().__init__(initial_state=state, scratch_size=stft.width, **settings)

    @compiled
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> None:
        power, width = frame.power, len(frame.power)
        noise_psd, smoothed_spp = state, state[width:]
        slope, bias = self.presence.slope, self.presence.bias
        noise_step, spp_step = 1 - self.noise_alpha, 1 - self.spp_alpha
        for k in range(0, width, WIDTH):
            store(scratch, k, spp_at(load(power, k) / load(noise_psd, k), slope, bias))
        for k in range(0, width, WIDTH):
            noise, smoothed, spp = load(noise_psd, k), load(smoothed_spp, k), load(scratch, k)
            smoothed = smoothed + (spp - smoothed) * spp_step
            spp = where(smoothed > MAX_SPP, min(spp, MAX_SPP), spp)
            store(noise_psd, k, noise + (load(power, k) - noise) * (1 - spp) * noise_step)
            store(smoothed_spp, k, smoothed)
