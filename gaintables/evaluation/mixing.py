"""Adding noise to speech at a chosen SNR. Signals are one channel."""

from typing import Literal

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.files.corpora import active_power

SnrOver = Literal["active", "whole"]


def noise_excerpt(noise: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """`samples` of the noise from a random start. Only a noise that is too short is looped."""
    if len(noise) == 0:
        raise GaintablesError("the noise is empty; give a recording of noise")
    starts = len(noise) - samples + 1 if len(noise) >= samples else len(noise)
    return noise[(rng.integers(starts) + np.arange(samples)) % len(noise)]


def mix(
    speech: np.ndarray,
    noise: np.ndarray,
    rate: int,
    snr_db: float,
    rng: np.random.Generator,
    *,
    snr_over: SnrOver = "active",
    lead_in: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The clean and the noisy signal, as float32, with `lead_in` seconds of noise before the speech.

    The speech keeps its level and nothing is clipped. The lead-in does not count towards the SNR.
    """
    speech_power = active_power(speech, rate) if snr_over == "active" else _power(speech)
    if speech_power == 0:
        raise GaintablesError("the speech is silent, so it has no SNR; leave it out")
    start = round(lead_in * rate)
    excerpt = noise_excerpt(noise, start + len(speech), rng).astype(np.float64)
    noise_power = _power(excerpt[start:])
    if noise_power == 0:
        raise GaintablesError("the noise is silent under this speech; cut the silence out of it")
    clean = np.pad(speech, (start, 0)).astype(np.float32)
    scale = np.sqrt(speech_power / noise_power) * 10 ** (-snr_db / 20)
    return clean, (clean + scale * excerpt).astype(np.float32)


def _power(signal: np.ndarray) -> float:
    return float(np.sum(np.square(signal, dtype=np.float64)) / max(len(signal), 1))
