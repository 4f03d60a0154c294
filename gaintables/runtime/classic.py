"""The papers' estimator: a noise tracker, the decision-directed ξ and one table."""

from typing import Any

import numpy as np

from gaintables.runtime.arrays import mean
from gaintables.runtime.estimator import Estimator, Frame, apply_gain
from gaintables.runtime.internals.compiling import compiled, universal
from gaintables.runtime.internals.lanes import WIDTH, largest, load, padded, repeat, store
from gaintables.runtime.internals.structs import Constants, Vector
from gaintables.runtime.kernel import gains_of_vectors
from gaintables.runtime.phase import apply_with_polarity, compensate_phase
from gaintables.runtime.trackers.spp import Presence, spp_at
from gaintables.runtime.trackers.tracker import Tracker, track_noise


@universal
def decision_directed(speech_snr: Any, gamma: Any, alpha: float, xi_floor: float) -> Any:
    """ξ from the last frame's |X̂|²/σ² and this frame's γ (Shi et al. eq. 50), on vectors or NumPy arrays."""
    return np.maximum(speech_snr * alpha + np.maximum(gamma - 1, 0) * (1 - alpha), xi_floor)


class Classic(Estimator):
    """Its state is |X̂|²/σ² and then the tracker's. Its scratch space starts with ξ and γ."""

    bins: int
    tracker: Tracker
    presence: Presence  # for the frame's probability of speech
    cells: Constants
    mask: Constants  # a binary table that replaces the gain, or empty
    xi_alpha: float
    xi_floor: float
    gamma_limit: float
    flips_polarity: bool
    phase_compensation: float
    limits_phase: bool  # so that those two remove no more than the gain floor allows

    def __init__(self, width: int, tracker: Tracker, **settings: object) -> None:
        super().__init__(
            initial_state=np.concatenate([np.ones(width, np.float32), tracker.initial_state]),
            scratch_size=2 * width + max(tracker.scratch_size, 2 * width),
            needs_samples=tracker.needs_samples,
            tracker=tracker,
            **settings,
        )

    def with_tracker(self, tracker: Tracker) -> "Classic":
        derived = "tracker", "initial_state", "scratch_size", "needs_samples"
        settings = {name: getattr(self, name) for name in self._fields if name not in derived}
        return Classic(padded(self.bins), tracker, **settings)

    @compiled
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> float:
        power, gain, width = frame.power, frame.gain, len(frame.gain)
        speech_snr, noise_psd = state, state[width:]
        xi, gamma = scratch, scratch[width:]
        track_noise(self.tracker, state[width:], frame, scratch[2 * width :])

        alpha, xi_floor, limit, floor = self.xi_alpha, self.xi_floor, self.gamma_limit, frame.gain_floor
        for k in range(0, width, WIDTH):
            snr = min(max(load(power, k) / load(noise_psd, k), 1 / limit), limit)
            store(gamma, k, snr)
            store(xi, k, decision_directed(load(speech_snr, k), snr, alpha, xi_floor))
        gains_of_vectors(self.cells, xi, gamma, gain, width)
        if not frame.is_noise:
            for k in range(0, width, WIDTH):
                floored = max(load(gain, k), floor)
                store(speech_snr, k, floored * floored * load(gamma, k))
        if len(self.mask):
            gains_of_vectors(self.mask, xi, gamma, gain, width)
        return largest(spp_at(repeat(mean(gamma[: self.bins])), self.presence.slope, self.presence.bias))

    @compiled
    def apply(self, state: Vector, frame: Frame, scratch: Vector, spectrum: Vector) -> None:
        width, floor = len(frame.gain), frame.gain_floor if self.limits_phase else np.float32(0)
        if self.flips_polarity:
            apply_with_polarity(frame, scratch[width:], floor, spectrum)
            return
        if self.phase_compensation:
            noise_psd = state[width : width + self.bins]
            compensate_phase(frame, noise_psd, self.phase_compensation, floor, spectrum, scratch[2 * width :])
        apply_gain(frame.gain, spectrum)
