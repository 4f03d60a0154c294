"""Measuring a spectrum, and changing it: the gain, and the papers' changes of sign and phase."""

import numpy as np

from gaintables.runtime.framing import DFT, Framing
from gaintables.runtime.internals.compiling import compiled
from gaintables.runtime.internals.lanes import Floats

TINY_POWER = np.float32(1e-32)  # keeps every ratio finite
_ONE, _HALF, _EPSILON = np.array([1, 0.5, 1e-14], np.float32)


@compiled
def add_power(framing: Framing, row: int, share: float, power: Floats) -> None:
    """Add `share` of a row's |Y|² to `power`."""
    spectrum = framing.spectra[row]
    if framing.transform == DFT:
        for k in range(len(power)):
            power[k] += share * (
                spectrum[2 * k] * spectrum[2 * k] + spectrum[2 * k + 1] * spectrum[2 * k + 1]
            )
    else:
        for k in range(len(power)):
            power[k] += share * spectrum[k] * spectrum[k]


@compiled
def apply_gain(framing: Framing, row: int, gain: Floats) -> None:
    spectrum = framing.spectra[row]
    if framing.transform == DFT:
        for k in range(len(gain)):
            value = gain[k]
            spectrum[2 * k] *= value
            spectrum[2 * k + 1] *= value
    else:
        for k in range(len(gain)):
            spectrum[k] *= gain[k]


@compiled
def flip_polarity(gain: Floats, gamma: Floats) -> None:
    """Negate the gain where both |Y|² and |X̂|² lie below the noise (Shi et al., Algorithm 1)."""
    for k in range(len(gain)):
        flips = (gamma[k] < _ONE) & (gain[k] * gain[k] * gamma[k] < _ONE)
        gain[k] = -gain[k] if flips else gain[k]


@compiled
def compensate_phase(framing: Framing, row: int, noise: Floats, strength: float) -> None:
    """Give Y the phase of Y + Λ, with Λ = strength·σ negated above Nyquist, and keep the signal's real part.

    That real part has the mean of the two halves' spectra: |Y|·((Y+Λ)/|Y+Λ| + (Y−Λ)/|Y−Λ|)/2.
    """
    spectrum = framing.spectra[row]
    for k in range(1, framing.bins - 1):
        real, imaginary, shift = spectrum[2 * k], spectrum[2 * k + 1], strength * np.sqrt(noise[k])
        common = imaginary * imaginary + TINY_POWER
        power = real * real + common
        above = _HALF * np.sqrt(power / ((real + shift) * (real + shift) + common + power * _EPSILON))
        below = _HALF * np.sqrt(power / ((real - shift) * (real - shift) + common + power * _EPSILON))
        spectrum[2 * k] = (real + shift) * above + (real - shift) * below
        spectrum[2 * k + 1] = imaginary * (above + below)
