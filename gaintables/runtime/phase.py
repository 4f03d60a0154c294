"""The papers' changes of sign and phase."""

import numpy as np

from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.internals.compiling import shared, summing
from gaintables.runtime.internals.lanes import Floats

_ONE, _HALF, _EPSILON = np.array([1, 0.5, 1e-14], np.float32)


@shared
def flip_polarity(gain: Floats, gamma: Floats, spectrum: Floats) -> None:
    """Negate a real Y where both |Y|² and |X̂|² lie below the noise (Shi et al., Algorithm 1)."""
    for k in range(len(gain)):
        flips = (gamma[k] < _ONE) & (gain[k] * gain[k] * gamma[k] < _ONE)
        spectrum[k] = -spectrum[k] if flips else spectrum[k]


@shared
def compensate_phase(noise_psd: Floats, strength: float, spectrum: Floats) -> None:
    """Give Y the phase of Y + Λ, with Λ = strength·σ negated above Nyquist, and keep the signal's real part.

    That real part has the mean of the two halves' spectra: |Y|·((Y+Λ)/|Y+Λ| + (Y−Λ)/|Y−Λ|)/2.
    """
    for k in range(1, len(noise_psd) - 1):
        real, imaginary, shift = spectrum[2 * k], spectrum[2 * k + 1], strength * np.sqrt(noise_psd[k])
        common = imaginary * imaginary + TINY_POWER
        power = real * real + common
        above = _HALF * np.sqrt(power / ((real + shift) * (real + shift) + common + power * _EPSILON))
        below = _HALF * np.sqrt(power / ((real - shift) * (real - shift) + common + power * _EPSILON))
        spectrum[2 * k] = (real + shift) * above + (real - shift) * below
        spectrum[2 * k + 1] = imaginary * (above + below)


@summing
def limit_change(original: Floats, frame: Frame, spectrum: Floats) -> None:
    """Take back as much of a change of phase as would remove more of the frame than the gain floor allows.

    Overlap-add cancels what is out of phase. So the part of G·Y′ in phase with Y, Σ G·Re(Y′Y*), is
    held at floor·Σ|Y|² or more. Bins are weighted by the frame's power, so linked channels are treated alike.
    """
    gain, power, floor = frame.gain, frame.power, frame.gain_floor
    margin = loss = np.float32(0)
    is_complex = len(spectrum) > len(gain)
    for k in range(len(gain)):
        if is_complex:
            real, imaginary = original[2 * k], original[2 * k + 1]
            own = real * real + imaginary * imaginary
            in_phase = real * spectrum[2 * k] + imaginary * spectrum[2 * k + 1]
        else:
            own, in_phase = original[k] * original[k], original[k] * spectrum[k]
        margin += max(gain[k] - floor, np.float32(0)) * power[k]
        loss += gain[k] * power[k] * ((own - in_phase) / (own + TINY_POWER))
    if loss > margin:
        share = margin / loss
        for i in range(len(spectrum)):
            spectrum[i] = original[i] + (spectrum[i] - original[i]) * share
