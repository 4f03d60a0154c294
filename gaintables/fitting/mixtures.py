"""Endless varied mixtures from a few recordings, so that a model learns speech and not these recordings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import fft

from gaintables.fitting.loss import RATE
from gaintables.runtime.internals.lanes import Floats


@dataclass(frozen=True)
class Corpus:
    """Recordings at 16 kHz; the speech has an active level of 1."""

    speech: list[Floats]
    noise: list[Floats]

    def draw(self, rng: Generator, length: int) -> tuple[Floats, Floats]:
        """Clean speech, and the same in noise."""
        band = _channel(rng, length)
        scene = rng.choice(["talk", "clean", "changing", "sparse"], p=[0.56, 0.1, 0.12, 0.22])
        clean = _varied(rng, lambda count: self._talk(rng, count, scene), length, 0.3, 4, band)
        noise = self._noise(rng, length, band)
        if rng.random() < 0.3:
            noise += self._noise(rng, length, band) * _amplitude(rng.uniform(-15, 0))
        if scene in ("changing", "sparse"):
            noise *= _level_change(rng, length)
        snr_db = rng.uniform(40, 80) if scene == "clean" else rng.triangular(-5, 5, 30)
        return clean, clean + noise * _amplitude(-snr_db)

    def _talk(self, rng: Generator, length: int, scene: str) -> Floats:
        """Utterances with pauses, after a lead-in that may be none or long."""
        talk = np.zeros(length, np.float32)
        at, pause = int(rng.uniform(0, rng.choice([0, 0.6, 1.3], p=[0.6, 0.2, 0.2]) * RATE)), 0.5 * RATE
        if scene == "clean":
            at = pause = 0
        elif scene == "sparse":
            at, pause = rng.choice([at, int(0.8 * length)], p=[0.3, 0.7]), 4 * RATE
        while at < length:
            utterance = self.speech[rng.integers(len(self.speech))]
            if at == 0 and rng.random() < 0.6:  # a stream may start in the middle of a word
                utterance = utterance[rng.integers(len(utterance) // 2) :]
            piece = utterance[: length - at]
            talk[at : at + len(piece)] = piece * _amplitude(rng.normal(0, 2))
            at += len(piece) + int(rng.exponential(pause))
        return talk

    def _noise(self, rng: Generator, length: int, band: Floats) -> Floats:
        kind = rng.choice(["recorded", "babble", "steady", "machine"], p=[0.56, 0.12, 0.17, 0.15])
        if kind == "recorded":
            noise = _varied(rng, lambda count: _excerpt(rng, self.noise, count), length, 0.5, 5, band)
        elif kind == "babble":
            voices = range(rng.integers(6, 24))
            noise = _varied(
                rng,
                lambda count: sum(_excerpt(rng, self.speech, count) for _ in voices),
                length,
                0.2,
                4,
                band,
            )
        else:
            spectrum = rng.standard_normal(2 * len(band), np.float32).view(np.complex64)
            hertz = np.maximum(np.linspace(0, RATE / 2, len(band)), 2 ** rng.uniform(3, 7))  # rumble too
            slope = np.float32(hertz ** rng.uniform(-1, 0.15))
            spectrum *= slope * _colour(rng, len(band), rng.uniform(0, 8))
            if kind == "machine":
                _add_tones(rng, spectrum)
            noise = fft.irfft(spectrum * band)
            if kind == "machine":
                noise *= _rhythm(rng, length)
        noise /= np.sqrt(noise @ noise / length) + np.float32(1e-20)
        return noise


def draw_volume(rng: Generator, seconds: np.ndarray) -> Floats:
    """A power gain at each time: mostly 1, else a step, as at a cut between takes, or a loud click."""
    kind, at = rng.choice(["none", "step", "click"], p=[0.77, 0.2, 0.03]), rng.uniform(0.1, 0.6) * seconds[-1]
    decibels = np.zeros(len(seconds))
    if kind == "step":
        decibels[seconds > at] = rng.choice([-1, 1], p=[0.8, 0.2]) * rng.uniform(6, 45)
    elif kind == "click":
        decibels[(seconds > at) & (seconds < at + 0.03)] = rng.uniform(20, 100)
    return (10 ** (decibels / 10)).astype(np.float32)


def _amplitude(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))


def _excerpt(rng: Generator, recordings: list[Floats], length: int) -> Floats:
    recording = recordings[rng.integers(len(recordings))]
    start = rng.integers(max(len(recording) - length, len(recording) // 2) + 1)
    return np.resize(recording[start : start + length], length)


def _varied(
    rng: Generator, source: Callable[[int], Any], length: int, octaves: float, colour_db: float, band: Floats
) -> Floats:
    """`length` samples of `source(count)`, played up to `octaves` higher or lower through a random filter."""
    count = fft.next_fast_len(int(length / 512 * 2 ** rng.uniform(-octaves, octaves)), True) * 512
    spectrum = np.zeros(len(band), np.complex64)
    played = fft.rfft(source(count), norm="forward")[: len(band)]
    spectrum[: len(played)] = played
    power = np.vdot(spectrum, spectrum).real
    spectrum *= _colour(rng, len(band), colour_db) * band
    return fft.irfft(spectrum, norm="forward") * np.sqrt(
        power / (np.vdot(spectrum, spectrum).real + np.float32(1e-20))
    )


def _colour(rng: Generator, bins: int, spread_db: float) -> Floats:
    """A smooth random response, with a tilt."""
    knots = rng.integers(3, 12)
    decibels = spread_db * (rng.normal(0, 0.8, knots) + rng.normal(0, 1) * np.linspace(-1, 1, knots))
    places = np.linspace(0, 1, knots) ** 2.5 * bins
    return np.interp(np.arange(bins), places, 10 ** (decibels / 20)).astype(np.float32)


def _channel(rng: Generator, length: int) -> Floats:
    """The band that the recording keeps: all, or what a lower rate or a telephone leaves."""
    band = np.ones(length // 2 + 1, np.float32)
    if rng.random() < 0.15:
        top = rng.choice([3400, 4000, 4000, 5500])
        band[top * length // RATE :] = rng.choice([0, 0.01])
        if top <= 4000 and rng.random() < 0.5:
            low = 300 * length // RATE
            band[:low] = np.linspace(0, 1, low) ** 3
    return band


def _add_tones(rng: Generator, spectrum: np.ndarray) -> None:
    """Hum or whine: steady harmonics of one pitch."""
    pitch = 50 * 2 ** rng.uniform(0, 6) / (RATE / 2) * len(spectrum)
    places = np.arange(pitch, len(spectrum) - 1, pitch).astype(int)[: rng.integers(0, 16)]
    spectrum[places] *= 10 ** rng.uniform(1, 2.3, len(places))


def _rhythm(rng: Generator, length: int) -> Floats:
    """An envelope of knocks that die away, or of swelling."""
    time = np.arange(length // 64) * 64 / RATE
    if rng.random() < 0.5:
        knocks = (rng.random(len(time)) < rng.uniform(0.003, 0.03)) * rng.lognormal(0.7, 0.7, len(time))
        envelope = 1 + np.convolve(knocks, np.exp(-time[:100] / rng.uniform(0.008, 0.1)))[: len(time)]
    else:
        envelope = 1 + rng.uniform(0, 0.6) * np.sin(
            2 * np.pi * 2 ** rng.uniform(-2, 4) * time + rng.uniform(0, 7)
        )
    return np.repeat(np.float32(envelope), 64)


def _level_change(rng: Generator, length: int) -> Floats:
    """A step or a fade: down or up by some 20 dB, or up from nearly nothing, at the start or later."""
    start, seconds = rng.uniform(0, 0.5 * length), rng.choice([1e-4, rng.uniform(0, 1.5)])
    first_db, last_db = rng.permutation([0, -rng.triangular(4, 22, 28)])
    if rng.random() < 0.45:
        first_db, last_db = -rng.uniform(25, 90), 0
        if rng.random() < 0.5:
            start, seconds = 0, 2 ** rng.uniform(-4, 1)
    ramp = np.clip((np.arange(length) - start) / (seconds * RATE), 0, 1)
    # Even in power 1/shape of the amplitude; a large shape is nearly even in decibels.
    shape = rng.choice([1, 2, 20])
    ends = 10 ** (np.array([first_db, last_db]) / 20 / shape)
    return np.interp(ramp, [0, 1], ends).astype(np.float32) ** np.float32(shape)
