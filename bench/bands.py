"""What a system does to speech and to noise in each band. PESQ, STOI and DNSMOS hear nothing above 8 kHz.

A system's output cannot be split into its speech and its noise. So each is measured in those STFT bins in
which it is much the stronger part of the input.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.signal import stft

from gaintables.evaluation.trials import Output, Recording

BANDS_KHZ = list(pairwise((0, 4, 8, 12, 16, 24)))
SPEECH_MARGIN_DB = 10  # the noise is then a tenth of the power, at most
NOISE_MARGIN_DB = 30  # speech that is rightly kept would otherwise hide noise that is removed
MIN_SHARE_DB = -70  # of the input's energy; a recording holds no more than its own rounding noise below this
MAX_CHANGE_DB = 60  # keeps a system that writes digital silence finite


def speech_level(band_khz: tuple[int, int], recording: Recording, output: Output) -> float:
    """The output's level against the input's in dB, where speech is the stronger part. 0 keeps it all."""
    speech, noise = (_power(part, recording.rate, band_khz) for part in _parts(recording))
    return _change_db(recording, output, band_khz, speech > noise * 10 ** (SPEECH_MARGIN_DB / 10))


def noise_level(band_khz: tuple[int, int], recording: Recording, output: Output) -> float:
    """The output's level against the input's in dB, where noise is the stronger part."""
    speech, noise = (_power(part, recording.rate, band_khz) for part in _parts(recording))
    return _change_db(recording, output, band_khz, noise > speech * 10 ** (NOISE_MARGIN_DB / 10))


def _parts(recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    return recording.clean, recording.noisy - recording.clean


def _change_db(recording: Recording, output: Output, band_khz: tuple[int, int], bins: np.ndarray) -> float:
    """NaN if the bins hold next to nothing."""
    before, after = (_power(x, recording.rate, band_khz)[bins].sum() for x in (recording.noisy, output.audio))
    if before <= _power(recording.noisy, recording.rate, (0, np.inf)).sum() * 10 ** (MIN_SHARE_DB / 10):
        return np.nan
    return float(10 * np.log10(max(after / before, 10 ** (-MAX_CHANGE_DB / 10))))


def _power(signal: np.ndarray, rate: int, band_khz: tuple[float, float]) -> np.ndarray:
    hertz, power = _spectrogram(np.float32(signal).tobytes(), rate)
    return power[(hertz >= 1000 * band_khz[0]) & (hertz < 1000 * band_khz[1])]


@lru_cache(maxsize=4)  # every band asks for the same four signals
def _spectrogram(samples: bytes, rate: int) -> tuple[np.ndarray, np.ndarray]:
    hertz, _, spectra = stft(np.frombuffer(samples, np.float32), rate, nperseg=round(0.032 * rate))
    return hertz, np.square(np.abs(spectra), dtype=np.float64)
