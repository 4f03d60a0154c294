"""A noisy clip that needs no input and no network. The speech is synthetic: see tools/make_demo_speech.py."""

from pathlib import Path

import numpy as np

from gaintables.files import read_audio

SNR_DB = 5.0


def clip() -> tuple[np.ndarray, np.ndarray, int]:
    """Clean speech, the same in pink noise at `SNR_DB` (both float32), and their rate in Hz."""
    clean, rate = read_audio(Path(__file__).with_name("speech.flac"))
    white = np.fft.rfft(np.random.default_rng(0).standard_normal(len(clean)))
    hertz = np.fft.rfftfreq(len(clean), 1 / rate)
    # Flat below 100 Hz, or inaudible rumble would hold much of the power and flatter the improvement.
    noise = np.fft.irfft(white / np.sqrt(np.maximum(hertz, 100)), len(clean))
    noise *= np.linalg.norm(clean) / np.linalg.norm(noise) / 10 ** (SNR_DB / 20)
    return clean, (clean + noise).astype(np.float32), rate
