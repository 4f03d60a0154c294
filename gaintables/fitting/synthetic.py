"""Sounds that few recordings hold. What the mixtures lack, a model erases or lets through."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from gaintables.runtime.internals.lanes import Floats

_PERIOD = 4096  # samples in the table of one period
_CONTROL_RATE = 400  # Hz, of pitch and level


def amplitude(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def colour(rng: Generator, hertz: Floats, spread_db: float) -> Floats:
    """A smooth random response, with a tilt."""
    knots = rng.integers(3, 12)
    decibels = spread_db * (rng.normal(0, 0.8, knots) + rng.normal(0, 1) * np.linspace(-1, 1, knots))
    coarse = np.interp(hertz[::16], np.linspace(0, 1, knots) ** 2.5 * hertz[-1], 10 ** (decibels / 20))
    return np.repeat(np.float32(coarse), 16)[: len(hertz)]


def frequencies(length: int, rate: int) -> Floats:
    return np.arange(length // 2 + 1, dtype=np.float32) * np.float32(rate / length)


def hiss(rng: Generator, length: int, rate: int) -> Floats:
    """Steady noise, from white to rumble."""
    hertz = frequencies(length, rate)
    spectrum = (rng.random(2 * len(hertz), np.float32) - np.float32(0.5)).view(np.complex64)
    slope = np.maximum(hertz, np.float32(log_uniform(rng, 8, 128))) ** np.float32(
        min(rng.uniform(-1.1, 0.3), 0.1)
    )
    return fft.irfft(spectrum * slope * colour(rng, hertz, max(rng.uniform(-3, 8), 0)))


def buzz(rng: Generator, length: int, rate: int) -> Floats:
    """Mains hum, a motor or a whine: exactly steady harmonics."""
    pitch = rng.choice(
        [rng.choice([50, 60, 100, 120]), log_uniform(rng, 45, 260), log_uniform(rng, 260, 0.45 * rate)],
        p=[0.25, 0.5, 0.25],
    )
    count = max(int(min(log_uniform(rng, 600, 2 * rate), 0.48 * rate) / pitch), 1)
    number = np.arange(1, count + 1)
    levels = number ** -rng.uniform(0, 1.5) * rng.lognormal(0, max(rng.uniform(-0.5, 1), 0), count)
    levels[1::2] *= rng.choice([1, 0.1, 0], p=[0.7, 0.15, 0.15])
    return _oscillator(rng, levels, np.arange(length) * (pitch / rate))


def knocks(rng: Generator, length: int, rate: int) -> Floats:
    """Keys, clicks or knocks: bursts that start at once and die away, each coloured like the last."""
    size = rate // 4
    hertz, time = frequencies(size, rate), np.arange(size, dtype=np.float32) / rate
    decay, body = log_uniform(rng, 0.0015, 0.06), colour(rng, hertz, rng.uniform(0, 10))
    if rng.random() < 0.5:  # a dull knock
        body /= 1 + (hertz / log_uniform(rng, 150, 3000)) ** 2
    modes = [log_uniform(rng, 80, 0.4 * rate) for _ in range(rng.choice([0, 0, 1, 2, 5]))]
    bursts = []
    for _ in range(4):
        envelope = np.exp(np.maximum(-time / np.float32(decay * rng.lognormal(0, 0.3)), -30))
        burst = fft.irfft(
            fft.rfft(rng.standard_normal(size, np.float32)) * body * colour(rng, hertz, 2), size
        )
        burst /= burst.std()
        for mode in modes:
            burst += rng.lognormal(0, 0.8) * np.sin(np.float32(2 * np.pi * mode * rng.normal(1, 0.03)) * time)
        bursts.append(burst * envelope)
    sound, gap, spread = np.zeros(length + size, np.float32), log_uniform(rng, 0.06, 0.8), rng.uniform(0, 0.8)
    at = int(rng.uniform(0, gap) * rate)
    while at < length:
        sound[at : at + size] += bursts[rng.integers(len(bursts))] * rng.lognormal(0, spread)
        at += int(gap * rng.lognormal(0, spread) * rate)
    return sound[:length]


def music(rng: Generator, length: int, rate: int) -> Floats:
    """Plucked or held chords over a beat. An instrument's note keeps its pitch, unlike a singer's."""
    sound, beat, key = np.zeros(length, np.float32), int(rng.uniform(0.15, 0.6) * rate), rng.uniform(45, 90)
    for _ in range(rng.integers(2, 5)):
        octave, slope, decay = rng.integers(0, 4), rng.uniform(0.7, 2.5), log_uniform(rng, 0.1, 3)
        size = beat * rng.choice([1, 1, 2, 4])
        time = np.arange(size, dtype=np.float32) / rate
        envelope = np.exp(-time / decay) * np.minimum(np.minimum(time, time[::-1]) / 0.005, 1)
        timbre = np.arange(1, 25) ** -slope * rng.lognormal(0, 0.6, 24)
        pitches = key * 2 ** (octave + rng.choice([0, 2, 4, 5, 7, 9, 12], 3) / 12)
        notes = [
            _oscillator(rng, timbre[: int(0.48 * rate / pitch)], time * pitch) * envelope for pitch in pitches
        ]
        level = amplitude(rng.normal(0, 4))
        for at in range(0, length, size):
            sound[at : at + size] += notes[rng.integers(len(notes))][: length - at] * level
    drums = knocks(rng, length, rate)
    return sound + drums * (sound.std() / (drums.std() + 1e-20) * amplitude(rng.uniform(-25, 0)))


def sung_phrase(rng: Generator, length: int, rate: int) -> Floats:
    """A vowel at an active level of 1, held or in a melody, with a voice's vibrato or jitter."""
    count = length * _CONTROL_RATE // rate + 2
    time = np.arange(count) / _CONTROL_RATE
    octaves = np.zeros(count)
    if rng.random() < 0.5:
        note = np.cumsum(rng.random(count) < rng.uniform(0.5, 3) / _CONTROL_RATE)
        octaves = _smoothed(rng.integers(-4, 5, note[-1] + 1)[note] / 12, int(rng.integers(8, 50)))
    vibrato, jitter = log_uniform(rng, 0.004, 0.06), log_uniform(rng, 0.003, 0.02)
    vibrato, jitter = [(vibrato, 0), (0, jitter), (vibrato, jitter / 2)][rng.integers(3)]
    wobble = vibrato * np.sin(2 * np.pi * rng.uniform(4, 7.5) * time + rng.uniform(0, 7))
    wobble += jitter * _wander(rng, count, int(log_uniform(rng, 2, 100)))
    pitch = log_uniform(rng, 90, 800) * 2**octaves * (1 + wobble)
    level = np.exp(max(rng.uniform(-0.2, 0.3), 0) * _wander(rng, count, int(log_uniform(rng, 4, 300))))
    level *= np.minimum(np.minimum(time / log_uniform(rng, 0.005, 0.15), time[::-1] / 0.05), 1)

    pitch, level = (np.interp(np.arange(length) / rate, time, control) for control in (pitch, level))
    top = min(log_uniform(rng, 3000, 16_000), 0.49 * rate)
    harmonics = np.arange(1, max(top // pitch.max(), 2) + 1) ** -rng.uniform(0.3, 2)
    source = _oscillator(rng, harmonics, np.cumsum(pitch / rate))
    source += rng.standard_normal(length, np.float32) * source.std() * amplitude(rng.uniform(-70, -22))
    size = fft.next_fast_len(length + length % 2, True)
    voice = fft.irfft(fft.rfft(source, size) * _formants(rng, frequencies(size, rate)), size)[:length]
    return (voice * level / (voice.std() + 1e-20)).astype(np.float32)


def _formants(rng: Generator, hertz: Floats) -> Floats:
    """Resonances side by side, as in a parallel synthesiser, or in cascade, as in the vocal tract."""
    centres = rng.uniform([270, 850, 2300, 3200], [900, 2400, 3100, 4200])
    widths = rng.uniform(50, 180, 4) * [1, 1.2, 1.6, 2]
    coarse = hertz[::8, None]
    if rng.random() < 0.5:
        peaks = rng.lognormal(0, 0.5, 4) * [1, 0.7, 0.4, 0.25] / (1 + ((coarse - centres) / widths) ** 2)
        response = peaks.sum(axis=1) + log_uniform(rng, 0.01, 1)
    else:
        poles = centres**2 / np.hypot(centres**2 - coarse**2, widths * coarse)
        response = poles.prod(axis=1) + 0.02
    return np.repeat(np.float32(response), 8)[: len(hertz)]


def _oscillator(rng: Generator, harmonics: np.ndarray, cycles: np.ndarray) -> Floats:
    """The harmonics, as pulses or with random phases, at phases given in cycles."""
    phases = rng.random(len(harmonics)) * rng.integers(2)
    spectrum = np.append(0, harmonics * np.exp(2j * np.pi * phases)).astype(np.complex64)
    period = fft.irfft(spectrum, _PERIOD, norm="forward")
    place = cycles * _PERIOD
    whole = place.astype(np.int64)
    index = whole & (_PERIOD - 1)
    return period[index] + np.diff(period, append=period[0])[index] * np.float32(place - whole)


def _smoothed(values: np.ndarray, length: int) -> np.ndarray:
    window = np.hanning(length + 2)[1:-1]
    return np.convolve(np.pad(values, (length - 1, 0), "edge"), window / window.sum(), "valid")


def _wander(rng: Generator, count: int, length: int) -> np.ndarray:
    """Noise of variance 1 that takes about `length` points to change."""
    window = np.hanning(length + 2)[1:-1]
    return np.convolve(rng.standard_normal(count + length - 1), window / np.linalg.norm(window), "valid")
