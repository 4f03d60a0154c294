"""The papers' changes of sign and phase, from Y to Y′.

Overlap-add cancels what is out of phase, so a change removes more than the gain G alone. Under a `floor`
above zero it is weakened until the frame's part in phase with Y, Σ G·Re(Y′Y*), is floor·Σ|Y|² or more. Bins
are weighted by the frame's power, so linked channels are treated alike.
"""

from typing import Any

import numpy as np

from gaintables.runtime.arrays import copy
from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.internals.compiling import inlined, shared, summing
from gaintables.runtime.internals.lanes import WIDTH, Floats, Lanes, load, repeat, store, total, where

_ZERO, _ONE, _HALF, _EPSILON = np.array([0, 1, 0.5, 1e-14], np.float32)


@inlined
def _allowed_share(margin: float, loss: float, floor: float) -> Any:
    """Of a change that would take `loss` from the part in phase, which lies `margin` above the floor."""
    return margin / loss if floor > 0 and loss > margin else _ONE


@inlined
def _flips(gain: Lanes, gamma: Lanes) -> Lanes:
    """Where both |Y|² and |X̂|² lie below the noise (Shi et al., Algorithm 1)."""
    return (gamma < 1) & (gain * gain * gamma < 1)


@shared
def apply_with_polarity(frame: Frame, gamma: Floats, floor: float, spectrum: Floats) -> None:
    """Multiply a real Y by the gain, negated where its sign is likely to be the noise's."""
    gains, powers = frame.gain, frame.power
    margin = loss = repeat(0)
    for k in range(0, len(gains), WIDTH):
        gain, power = load(gains, k), load(powers, k)
        margin = margin + max(gain - floor, 0) * power
        loss = loss + where(_flips(gain, load(gamma, k)), 2 * gain * power, 0)
    flipped = 1 - 2 * _allowed_share(total(margin), total(loss), floor)
    for k in range(0, len(gains), WIDTH):
        gain = load(gains, k)
        store(spectrum, k, load(spectrum, k) * where(_flips(gain, load(gamma, k)), gain * flipped, gain))


@shared
def compensate_phase(
    frame: Frame, noise_psd: Floats, strength: float, floor: float, spectrum: Floats, original: Floats
) -> None:
    """Give Y the phase of Y + Λ, with Λ = strength·σ negated above Nyquist, and keep the signal's real part.

    That real part has the mean of the two halves' spectra: |Y|·((Y+Λ)/|Y+Λ| + (Y−Λ)/|Y−Λ|)/2.
    `original` is scratch space.
    """
    copy(spectrum, original)
    for k in range(1, len(noise_psd) - 1):
        real, imaginary, shift = spectrum[2 * k], spectrum[2 * k + 1], strength * np.sqrt(noise_psd[k])
        common = imaginary * imaginary + TINY_POWER
        power = real * real + common
        above = _HALF * np.sqrt(power / ((real + shift) * (real + shift) + common + power * _EPSILON))
        below = _HALF * np.sqrt(power / ((real - shift) * (real - shift) + common + power * _EPSILON))
        spectrum[2 * k] = (real + shift) * above + (real - shift) * below
        spectrum[2 * k + 1] = imaginary * (above + below)
    share = _share_of_turn(frame, floor, original, spectrum)
    if share < 1:
        for i in range(len(spectrum)):
            spectrum[i] = original[i] + (spectrum[i] - original[i]) * share


@summing
def _share_of_turn(frame: Frame, floor: float, original: Floats, turned: Floats) -> float:
    gain, power = frame.gain, frame.power
    margin = loss = _ZERO
    for k in range(len(gain)):
        real, imaginary = original[2 * k], original[2 * k + 1]
        own, in_phase = (
            real * real + imaginary * imaginary,
            real * turned[2 * k] + imaginary * turned[2 * k + 1],
        )
        margin += max(gain[k] - floor, _ZERO) * power[k]
        loss += gain[k] * power[k] * ((own - in_phase) / (own + TINY_POWER))
    return _allowed_share(margin, loss, floor)
