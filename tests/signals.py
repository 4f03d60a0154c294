"""Signals and measures that the enhancer's tests share."""

from importlib.util import find_spec

import numpy as np
import pytest
from scipy.signal import resample_poly

from gaintables.demo import clip

RATE = 16_000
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
