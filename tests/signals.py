"""Signals and measures that the enhancer's tests share."""

from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import resample_poly

from gaintables.demo import clip
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.internals.lanes import padded

RATE = 16_000
FITTED = "default", "light", "low-latency"
needs_pesq = pytest.mark.skipif(not find_spec("pesq"), reason="needs the evaluate extra")


def hiss(seconds, rate=RATE, level=0.02, seed=0):
    return np.float32(level * np.random.default_rng(seed).standard_normal(round(seconds * rate)))


def speech(rate=RATE):
    return np.float32(resample_poly(clip()[0], rate, RATE))


def noisy_speech(seconds=None):
    noisy = speech() + hiss(len(speech()) / RATE)
    return noisy if seconds is None else noisy[: round(seconds * RATE)]


def level_db(signal):
    return 10 * np.log10(np.mean(np.square(signal, dtype=float)) + 1e-300)


def agreement_db(reference, other):
    return level_db(reference) - level_db(np.float64(reference) - other)


def streamed(stream, audio, cuts):
    """The stream's output with its delay removed."""
    blocks = [stream.process(block) for block in np.split(audio, sorted(cuts))]
    return np.concatenate([*blocks, stream.flush()])[stream.latency :]


def coloured(seconds, slope, rate=RATE, seed=0):
    """Noise at −40 dB, whose amplitude falls as frequency**slope above 60 Hz."""
    white = hiss(seconds, rate, seed=seed)
    hertz = np.fft.rfftfreq(len(white), 1 / rate)
    noise = np.fft.irfft(np.fft.rfft(white) / np.maximum(hertz, 60) ** slope, len(white))
    return np.float32(0.01 * noise / noise.std())


def stepped(model, spectra):
    """The runtime's gains and speech probabilities for (frames, bins) spectra."""
    bins = spectra.shape[1]
    estimator, frame = model.estimator(SimpleNamespace(bins=bins)), Frame.of_width(padded(bins))
    state, scratch = aligned_zeros(len(estimator.initial_state)), aligned_zeros(estimator.scratch_size)
    state[:], gains, speech = estimator.initial_state, [], []
    for count, spectrum in enumerate(spectra):
        scratch[:] = np.nan  # it keeps nothing
        frame.count, frame.real[:bins], frame.imag[:bins] = count, spectrum.real, spectrum.imag
        frame.power[:] = frame.real**2 + frame.imag**2 + TINY_POWER
        speech.append(estimator.step(state, frame, scratch))
        gains.append(frame.gain[:bins].copy())
    return np.array(gains), np.array(speech)
