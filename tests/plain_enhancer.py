"""The papers' enhancer in float64 NumPy with exact gains. It shares no code with the runtime."""

import numpy as np
from scipy import fft

import gaintables as gt

SHI = {"hop": 128, "window": np.hamming(512), "xi_floor": 10**-2.5, "gain_floor": 0.1}
JENSEN = {"hop": 256, "window": np.sqrt(np.hanning(513)[:-1]), "xi_floor": 0, "gain_floor": 0}
SHI_DFT = {**SHI, "is_dct": False, "a_p": 0.9, "a_n": 0.8}
SHI_DCT = {**SHI, "is_dct": True, "a_p": 0.95, "a_n": 0.95}
SHI_POE = {**SHI_DCT, "a_p": 0.97, "a_n": 0.97, "polarity": True}
CG_MMSE = {**JENSEN, "is_dct": False, "a_p": 0.9, "a_n": 0.8, "estimator": "cg-mmse"}

SETTINGS = {
    "em-lsa": {**SHI_DFT, "estimator": "em-lsa"},
    "sg-lsa": {**SHI_DFT, "estimator": "sg-lsa"},
    "beta-pc": {**SHI_DFT, "estimator": "beta-order", "compensation": 3.74},
    "n-lsa": {**SHI_DCT, "estimator": "n-lsa"},
    "l-lsa": {**SHI_DCT, "estimator": "l-lsa"},
    "l-stsa": {**SHI_DCT, "estimator": "l-stsa"},
    "n-poe": {**SHI_POE, "estimator": "n-lsa"},
    "l-poe": {**SHI_POE, "estimator": "l-lsa"},
    "cg-mmse": CG_MMSE,
    "bg2": {**CG_MMSE, "mask": lambda xi, gamma, gain: gain > 0.5},
    "bg-dd": {**CG_MMSE, "mask": lambda xi, gamma, gain: xi > 1},
    "bg-c2": {**CG_MMSE, "mask": lambda xi, gamma, gain: (xi > 1) & (gamma > 2)},
    "bg-hu": {**CG_MMSE, "mask": lambda xi, gamma, gain: np.sqrt(np.maximum(1 - 1 / gamma, 0)) > 0.5**0.5},
}


def plain_enhance(
    audio,
    estimator,
    hop,
    window,
    is_dct,
    a_p,
    a_n,
    xi_floor,
    gain_floor,
    polarity=False,
    compensation=0,
    mask=None,
):
    """Enhance 16 kHz audio that has no DC offset and no digital silence."""
    size = len(window)
    padded = np.pad(np.float64(audio), (size - hop, size))
    output, weight = np.zeros((2, len(padded)))
    h, xi_present = (0.5, 10**1.56) if is_dct else (1, 10**1.5)
    state, heard = (0, 0.5, 1), 0
    for start in range(0, len(padded) - size + 1, hop):
        span = slice(start, start + size)
        spectrum = (fft.dct if is_dct else fft.fft)(padded[span] * window, norm="ortho")
        power = np.abs(spectrum) ** 2 + 1e-32
        noise, usual, previous = state
        if size + heard * hop <= 1600:  # the first 0.1 s
            noise = noise + (power - noise) / (heard + 1)
        else:
            present = 1 / (
                1 + (1 + xi_present) ** h * np.exp(-h * power / noise * xi_present / (1 + xi_present))
            )
            usual = a_p * usual + (1 - a_p) * present
            present = np.where(usual > 0.99, np.minimum(present, 0.99), present)
            noise = a_n * noise + (1 - a_n) * (present * noise + (1 - present) * power)
        gamma = power / noise
        xi = np.maximum(0.98 * previous + 0.02 * np.maximum(gamma - 1, 0), xi_floor)
        gain = gt.exact(estimator, np.clip(xi, 2.0**-14, 2.0**14), np.clip(gamma, 2.0**-14, 2.0**17))
        gain = np.maximum(gain, gain_floor)
        if (
            size - hop <= start < len(audio)
        ):  # frames that reach into the silence around the audio teach nothing
            state, heard = (noise, usual, gain**2 * gamma), heard + 1

        if mask:
            gain = mask(xi, gamma, gain)
        if polarity:
            gain = np.where((gamma < 1) & (gain**2 * gamma < 1), -gain, gain)
        if compensation:
            side = np.sign(fft.fftfreq(size)) * (np.arange(size) != size // 2)
            spectrum = np.abs(spectrum) * np.exp(
                1j * np.angle(spectrum + compensation * side * np.sqrt(noise))
            )
        output[span] += (fft.idct if is_dct else fft.ifft)(gain * spectrum, norm="ortho").real * window
        weight[span] += window**2
    kept = slice(size - hop, size - hop + len(audio))
    return output[kept] / weight[kept]
