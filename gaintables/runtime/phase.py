"""The papers' changes of sign and phase, from Y to Y′."""

import numpy as np

from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.internals.compiling import shared
from gaintables.runtime.internals.lanes import WIDTH, Floats, load, repeat, square_root, store, total, where


@shared
def flip_polarity(gain: Floats, gamma: Floats, real: Floats, new_real: Floats) -> None:
    """Negate Y where both |Y|² and |X̂|² lie below the noise (Shi et al., Algorithm 1)."""
    for k in range(0, len(gain), WIDTH):
        g, snr, y = load(gain, k), load(gamma, k), load(real, k)
        store(new_real, k, where((snr < 1) & (g * g * snr < 1), 0 - y, y))


@shared
def compensate_phase(
    noise_psd: Floats, strength: float, real: Floats, imag: Floats, new_real: Floats, new_imag: Floats
) -> None:
    """Give Y the phase of Y + Λ, with Λ = strength·σ negated above Nyquist, and keep the signal's real part.

    That real part has the mean of the two halves' spectra: |Y|·((Y+Λ)/|Y+Λ| + (Y−Λ)/|Y−Λ|)/2.
    """
    for k in range(0, len(real), WIDTH):
        x, y, shift = load(real, k), load(imag, k), square_root(load(noise_psd, k)) * strength
        power = x * x + y * y + TINY_POWER
        common = y * y + TINY_POWER + power * 1e-14
        above = square_root(power / ((x + shift) * (x + shift) + common)) * 0.5
        below = square_root(power / ((x - shift) * (x - shift) + common)) * 0.5
        store(new_real, k, x * (above + below) + shift * (above - below))
        store(new_imag, k, y * (above + below))
    for k in 0, len(noise_psd) - 1:  # these two belong to neither half
        new_real[k] = real[k]


@shared
def allowed_share(frame: Frame, real: Floats, imag: Floats, new_real: Floats, new_imag: Floats) -> float:
    """How much of the change can be made without removing more of the frame than the gain floor allows.

    Overlap-add cancels what is out of phase. So the part of G·Y′ in phase with Y, Σ G·Re(Y′Y*), is
    held at floor·Σ|Y|² or more. Bins are weighted by the frame's power, so linked channels are treated alike.
    """
    margin = loss = repeat(0)
    for k in range(0, len(real), WIDTH):
        x, gain, power = load(real, k), load(frame.gain, k), load(frame.power, k)
        own, lost = x * x, x * (x - load(new_real, k))
        if len(imag):
            y = load(imag, k)
            own, lost = own + y * y, lost + y * (y - load(new_imag, k))
        margin = margin + max(gain - frame.gain_floor, 0) * power
        loss = loss + gain * power * (lost / (own + TINY_POWER))
    return total(margin) / total(loss) if total(loss) > total(margin) else np.float32(1)  # type: ignore[return-value]


@shared
def blend(values: Floats, new: Floats, share: float) -> None:
    for k in range(0, len(values), WIDTH):
        store(values, k, load(values, k) * (np.float32(1) - share) + load(new, k) * share)
