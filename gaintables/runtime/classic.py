"""The papers' estimator: a noise tracker, the decision-directed ξ and one table."""

import numpy as np

from gaintables.runtime.arrays import mean
from gaintables.runtime.elementary import logistic
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import WIDTH, Floats, largest, load, repeat, store, where
from gaintables.runtime.internals.structs import Constants, Struct, Vector
from gaintables.runtime.kernel import gains_of_vectors
from gaintables.runtime.shaping import flip_polarity

_STUCK = 0.99


class Classic(Struct):
    """Keeps are per hop: 0.98 keeps 98 % of the old value. Its memory is noise, P̄ and |X̂|²/σ², end to end."""

    cells: Constants
    mask: Constants  # a binary table that replaces the gain, or empty
    startup_frames: float
    noise_keep: float
    presence_keep: float
    # Speech presence has log2 odds of slope·γ − bias.
    presence_slope: float
    presence_bias: float
    xi_keep: float
    xi_floor: float
    gamma_limit: float
    gain_floor: float
    flips_polarity: bool
    phase_compensation: float

    # This frame's.
    presence: Vector
    xi: Vector
    gamma: Vector


def classic_memory(width: int) -> Floats:
    return np.repeat(np.array([0, 0.5, 1], np.float32), width)


def forget_speech(memories: Floats) -> None:
    """Keep only the noise estimate in each row."""
    width = memories.shape[1] // 3
    memories[:, width:] = classic_memory(width)[width:]


@compiled
def track_noise(classic: Classic, memory: Floats, frames_heard: float, power: Floats) -> None:
    """Update the noise power by the probability of speech presence (Gerkmann & Hendriks 2012)."""
    width, presence = len(classic.xi), classic.presence
    if frames_heard < classic.startup_frames:
        share = 1 / (frames_heard + 1)
        for k in range(0, width, WIDTH):
            store(memory, k, load(memory, k) * (1 - share) + load(power, k) * share)
        return
    slope, bias = classic.presence_slope, classic.presence_bias
    noise_step, presence_step = 1 - classic.noise_keep, 1 - classic.presence_keep
    for k in range(0, width, WIDTH):
        store(presence, k, logistic(load(power, k) / load(memory, k) * slope - bias))
    for k in range(0, width, WIDTH):
        noise, usual, present = load(memory, k), load(memory, width + k), load(presence, k)
        usual = usual + (present - usual) * presence_step
        present = where(usual > _STUCK, min(present, _STUCK), present)
        store(memory, k, noise + (load(power, k) - noise) * (1 - present) * noise_step)
        store(memory, width + k, usual)


@compiled
def estimate_gain(classic: Classic, memory: Floats, power: Floats, gain: Floats) -> None:
    """γ, the decision-directed ξ (Shi et al. eq. 50) and the continuous gain, which feeds the next ξ."""
    xi, gamma, width = classic.xi, classic.gamma, len(classic.xi)
    keep, xi_floor, limit, floor = classic.xi_keep, classic.xi_floor, classic.gamma_limit, classic.gain_floor
    for k in range(0, width, WIDTH):
        snr = min(max(load(power, k) / load(memory, k), 1 / limit), limit)
        store(gamma, k, snr)
        store(xi, k, max(load(memory, 2 * width + k) * keep + max(snr - 1, 0) * (1 - keep), xi_floor))
    gains_of_vectors(classic.cells, xi, gamma, gain, width)
    for k in range(0, width, WIDTH):
        floored = max(load(gain, k), floor)
        store(gain, k, floored)
        store(memory, 2 * width + k, floored * floored * load(gamma, k))


@inlined
def classic_gain(classic: Classic, memory: Floats, frames_heard: float, power: Floats, gain: Floats) -> None:
    track_noise(classic, memory, frames_heard, power)
    estimate_gain(classic, memory, power, gain)
    if len(classic.mask):
        gains_of_vectors(classic.mask, classic.xi, classic.gamma, gain, len(gain))
        floor = classic.gain_floor
        for k in range(0, len(gain), WIDTH):
            store(gain, k, max(load(gain, k), floor))
    if classic.flips_polarity:
        flip_polarity(gain, classic.gamma)


@inlined
def speech_probability(classic: Classic, bins: int) -> float:
    """The tracker's probability of speech, at the frame's mean γ."""
    return largest(
        logistic(repeat(mean(classic.gamma[:bins]) * classic.presence_slope - classic.presence_bias))
    )
