"""Endless varied mixtures from a few recordings, so that a model learns speech and not these recordings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from gaintables.fitting import synthetic
from gaintables.fitting.synthetic import amplitude, colour, frequencies, log_uniform
from gaintables.runtime.internals.lanes import Floats

RATE, FULLBAND_RATE = 16_000, 48_000
LABEL_HOP = 256  # samples at 16 kHz
ONSET_EMPHASIS = 25  # on the first 0.1 s of a first word, which is too brief to count otherwise
_OPENING_HOPS = 19  # and on this many where a stream opens on speech
_EARLY_SECONDS, _DRY_RT60 = 0.04, 0.4  # reflections that are kept, and the decay that is imposed after them


class Scene(NamedTuple):
    share: float
    snr_db: tuple[float, float, float]  # lowest, likeliest, highest
    in_room: float = 0.15  # the chance that the voice reverberates
    changing: float = 0  # the chance that the noise steps or fades


SCENES = {
    "talk": Scene(0.54, (-5, 6, 28), changing=0.12),
    "clean": Scene(0.11, (40, 60, 80), in_room=0.65),
    "sparse": Scene(0.2, (-5, 8, 35), changing=0.6),
    "first word": Scene(0.08, (20, 45, 55)),
    "song": Scene(0.07, (8, 30, 60), in_room=0.4),
}
NOISES = {"recorded": 0.56, "babble": 0.08, "hiss": 0.12, "buzz": 0.09, "knocks": 0.1, "music": 0.05}


class Labels(NamedTuple):
    """Weights for each 256 samples."""

    pause: Floats  # audible noise, well after any speech
    clear: Floats  # speech that stands above the noise


@dataclass(frozen=True)
class Corpus:
    """Recordings at one rate. The speech has an active level of 1, and `rooms` are impulse responses."""

    speech: list[Floats]
    noise: list[Floats]
    rooms: list[Floats]
    rate: int

    def draw(self, rng: Generator, length: int) -> tuple[Floats, Floats]:
        """A clean voice, and the same in noise. `length` is a multiple of 512."""
        name = rng.choice(list(SCENES), p=[scene.share for scene in SCENES.values()])
        band = _channel(rng, frequencies(length, self.rate))
        clean, heard = self._voice(rng, name, length, band)
        kind = rng.choice(list(NOISES), p=list(NOISES.values()))
        if name in ("first word", "song") and rng.random() < 0.6:
            kind = "hiss"
        elif name == "sparse" and rng.random() < 0.65:
            kind = rng.choice(["buzz", "knocks", "hiss"], p=[0.55, 0.37, 0.08])
        noise = self._noise(rng, kind, length, band)
        if rng.random() < SCENES[name].changing * (kind != "knocks"):
            noise *= _level_change(rng, length, self.rate)
        if rng.random() < (0.3 if kind in ("recorded", "babble", "hiss") else 0.8):
            second, lowest_db = ("recorded", -20) if rng.random() < 0.5 else ("hiss", -45)
            noise += self._noise(rng, second, length, band) * amplitude(rng.uniform(lowest_db, 0))
        noise *= amplitude(-rng.triangular(*SCENES[name].snr_db))
        # The frame loop never shows a model digital silence.
        noise += (rng.random(length, np.float32) - np.float32(0.5)) * amplitude(rng.uniform(-100, -65))
        return clean, heard + noise

    def _voice(self, rng: Generator, scene: str, length: int, band: Floats) -> Floats:
        """Two rows: the voice that is wanted, and the voice that is heard.

        In noise, a room's late reverberation is unwanted too. Drying a clean voice would only harm it.
        """
        silent_end, band = self.rate // 50, band[None]
        if self.rooms and rng.random() < SCENES[scene].in_room:
            rooms = self._room(rng, length)
            # The filter is circular, so the end's reverberation would be heard at the start.
            band, silent_end = (
                band * (rooms if scene in ("talk", "sparse") else rooms[1:]),
                self.rate * 2 // 3,
            )
        if self.rate > RATE and rng.random() < 0.4:  # leave the top to the noise alone
            band = band * (frequencies(length, self.rate) < rng.uniform(7000, 13_000))

        def voice(count: int) -> Floats:
            count -= silent_end
            return np.pad(
                self._song(rng, count) if scene == "song" else self._talk(rng, count, scene), (0, silent_end)
            )

        return _played(rng, voice, length, 0.3, 4, band, self.rate)[[0, -1]]

    def _talk(self, rng: Generator, length: int, scene: str) -> Floats:
        """Utterances with pauses, after a lead-in that may be none or long."""
        talk, seconds = np.zeros(length, np.float32), length / self.rate
        lead_in, pause = {
            "talk": (rng.uniform(0, rng.choice([0, 0.6, 1.3], p=[0.4, 0.3, 0.3])), 0.4),
            "clean": (0, 0.05),
            "sparse": (rng.choice([0, 0.8, 1]) * seconds, 4),
            "first word": (rng.uniform(0.3, min(0.8 * seconds, 4)), 1.5),
        }[scene]
        at = int(lead_in * self.rate)
        while at < length - self.rate // 10:
            utterance = self.speech[rng.integers(len(self.speech))]
            if scene == "first word" and rng.random() < 0.7:
                utterance = _from_fricative(rng, utterance, self.rate)
            elif at == 0 and rng.random() < 0.6:  # a stream may start in the middle of a word
                utterance = utterance[rng.integers(len(utterance) // 2) :]
            piece = utterance[: min(length - at, 2 * self.rate if scene == "first word" else length)]
            piece = piece if scene == "clean" else _gated(piece, self.rate)
            talk[at : at + len(piece)] = piece * amplitude(rng.normal(0, 2.5))
            at += len(piece) + int(rng.exponential(pause) * self.rate)
        return talk

    def _song(self, rng: Generator, length: int) -> Floats:
        song, at = np.zeros(length, np.float32), int(rng.integers(2) * rng.uniform(0, 0.3) * length)
        while at < length - self.rate // 2:
            size = min(int(rng.uniform(1, 12) * self.rate), length - at)
            song[at : at + size] = synthetic.sung_phrase(rng, size, self.rate)
            at += size + int(rng.exponential(0.3) * self.rate)
        return song

    def _room(self, rng: Generator, length: int) -> np.ndarray:
        """Two rows: a room's response with its tail cut short, and the whole, which has unit power."""
        response = self.rooms[rng.integers(len(self.rooms))]
        tail = response[np.abs(response).argmax() + self.rate // 400 :][: min(self.rate, length // 4)]
        if rng.random() < 0.4:  # a diffuse room
            tail = rng.standard_normal(len(tail), np.float32)
        fade = 1e-3 ** (np.arange(len(tail), dtype=np.float32) / (rng.uniform(0.3, 1.3) * self.rate))
        tail = tail * fade * (amplitude(rng.triangular(-15, 0, 4)) / (np.linalg.norm(tail * fade) + 1e-20))
        response = np.concatenate([np.eye(1, self.rate // 400, dtype=np.float32)[0], tail])
        late = np.maximum(np.arange(len(response), dtype=np.float32) / self.rate - _EARLY_SECONDS, 0)
        dried = response * 1e-3 ** (late / _DRY_RT60)
        return fft.rfft(np.stack([dried, response]) / np.linalg.norm(response), length)

    @cached_property
    def _noise_shares(self) -> np.ndarray:
        """Long recordings are the ambiences that people most often talk in, so they count for more."""
        weights = np.minimum([len(noise) / self.rate for noise in self.noise], 60) ** 1.5
        return weights / weights.sum()

    def _noise(self, rng: Generator, kind: str, length: int, band: Floats) -> Floats:
        """Of power 1."""

        def recorded(count: int) -> Floats:
            return _excerpt(rng, self.noise[rng.choice(len(self.noise), p=self._noise_shares)], count)

        def babble(count: int) -> Floats:
            talkers = rng.integers(len(self.speech), size=rng.integers(5, 20))
            return sum((_excerpt(rng, self.speech[i], count) for i in talkers), np.zeros(count, np.float32))

        if not self.noise or (self.rate > RATE and rng.random() < 0.35):
            noise = _treble(rng, length, self.rate)
        elif kind == "recorded":
            noise = _played(rng, recorded, length, 0.5, 5, band, self.rate)
        elif kind == "babble":
            room = self._room(rng, length)[1] if self.rooms else 1
            noise = _played(rng, babble, length, 0.2, 4, band * room, self.rate)
        else:
            noise = getattr(synthetic, kind)(rng, length, self.rate)
            if not band.all() or band[-1] < 1:
                noise = fft.irfft(fft.rfft(noise) * band)
            if kind == "hiss" and rng.random() < 0.2:
                noise *= _swell(rng, length, self.rate)
        # An excerpt that is all but silent stays so.
        noise /= np.sqrt(noise @ noise / length) + (1e-6 if kind == "recorded" else 1e-20)
        return noise


def label(clean: Floats, noisy: Floats) -> Labels:
    speech, noise = (np.square(x).reshape(-1, LABEL_HOP).mean(axis=1) for x in (clean, noisy - clean))

    def within(hops: int, flags: np.ndarray) -> np.ndarray:
        """Whether this hop, or one of those just before it, is flagged."""
        return np.convolve(flags, np.ones(hops))[: len(flags)] > 0

    talking = within(8, speech > 1e-5)
    pause = ~(talking | np.roll(talking, -2)) & (noise > 1e-7)
    pause[:5] = False  # a stream may open on a word, and must not be in a hurry to decide
    clear = (speech > 3 * noise) & (speech > 3e-4)
    onset = clear & ~within(25, np.append(False, speech[:-1] > 3e-4))
    # A word's first frame can be just like a knock's, so the emphasis starts after it.
    first_word = within(8, onset) & ~within(2, onset)
    first_word[1:_OPENING_HOPS] |= clear[:3].any()
    return Labels(pause.astype(np.float32), (clear * (1 + ONSET_EMPHASIS * first_word)).astype(np.float32))


def draw_volume(rng: Generator, seconds: np.ndarray) -> Floats:
    """A gain at each time: mostly 1, else a step, as at a cut between takes, or a loud click."""
    kind, at = (
        rng.choice(["none", "step", "click"], p=[0.85, 0.13, 0.02]),
        rng.uniform(0.1, 0.6) * seconds[-1],
    )
    decibels = np.zeros(len(seconds))
    if kind == "step":
        decibels[seconds > at] = rng.choice([-1, 1], p=[0.8, 0.2]) * rng.uniform(6, 45)
    elif kind == "click":
        decibels[(seconds > at) & (seconds < at + 0.03)] = rng.uniform(20, 100)
    return (10 ** (decibels / 20)).astype(np.float32)


def _hop_powers(signal: Floats, hop: int) -> Floats:
    hops = signal[: len(signal) // hop * hop].reshape(-1, hop)
    return np.einsum("ij,ij->i", hops, hops) / hop


def _gated(utterance: Floats, rate: int) -> Floats:
    """Without the recording's own noise in its pauses, which a model would learn to keep."""
    hop = rate // 250
    loud = uniform_filter1d(np.append(_hop_powers(utterance, hop), 0), 5) > 4e-4
    gate = uniform_filter1d(maximum_filter1d(np.float32(loud), 51, origin=10), 11)
    gate[-4:] *= np.linspace(1, 0, 4)[-len(gate) :]
    return utterance * np.repeat(gate, hop)[: len(utterance)]


def _from_fricative(rng: Generator, utterance: Floats, rate: int) -> Floats:
    """The utterance from the start of one of its hissing sounds, if it has any."""
    hop, lag = rate // 100, rate // RATE
    treble, whole = _hop_powers(utterance[lag:] - utterance[:-lag], hop), _hop_powers(utterance[lag:], hop)
    hissing = (treble > 0.7 * whole) & (whole > 1e-3)
    starts = np.flatnonzero(np.convolve(hissing, [1, 1, 1, 1, 1, -1], "valid") == 5) + 1
    if not starts.size:
        return utterance
    rest, fade = utterance[rng.choice(starts) * hop :].copy(), int(log_uniform(rng, 0.003, 0.04) * rate)
    rest[:fade] *= np.linspace(0, 1, fade)
    return rest


def _excerpt(rng: Generator, recording: Floats, length: int) -> Floats:
    """From a random start, and round again if the recording is too short."""
    start = rng.integers(len(recording) - length + 1 if len(recording) >= length else len(recording))
    rest = recording[start : start + length]
    return np.concatenate([rest, np.resize(recording[: length - len(rest)], length - len(rest))])


def _played(
    rng: Generator,
    source: Callable[[int], Floats],
    length: int,
    octaves: float,
    colour_db: float,
    band: np.ndarray,
    rate: int,
) -> Floats:
    """`length` samples of `source(count)`, played up to `octaves` higher or lower through a random filter.

    There is a row for each row of `band`, and the last keeps the source's power.
    """
    count = fft.next_fast_len(int(length / 512 * 2 ** rng.uniform(-octaves, octaves)), True) * 512
    bins = band.shape[-1]
    played, spectrum = fft.rfft(source(count), norm="forward")[:bins], np.zeros(bins, np.complex64)
    spectrum[: len(played)] = played
    filtered = spectrum * colour(rng, frequencies(length, rate), colour_db) * band
    last = np.atleast_2d(filtered)[-1]
    scale = np.sqrt(np.vdot(spectrum, spectrum).real / (np.vdot(last, last).real + np.float32(1e-20)))
    return fft.irfft(filtered, norm="forward") * scale


def _channel(rng: Generator, hertz: Floats) -> Floats:
    """The band that the recording keeps: all, or what a lower rate or a telephone leaves."""
    band = np.ones(len(hertz), np.float32)
    if rng.random() < 0.15:
        top = rng.choice(
            [3400, 4000, 4000, 5500] if hertz[-1] <= RATE / 2 else [11_025, 12_000, 16_000, 22_050]
        )
        band[hertz >= top] = rng.choice([0, 0.01])
        if top <= 4000 and rng.random() < 0.5:
            band *= np.minimum(hertz / 300, 1) ** 3
    return band


def _treble(rng: Generator, length: int, rate: int) -> Floats:
    """A whine, or a band of hiss, above 8 kHz."""
    hertz, low = frequencies(length, rate), rng.uniform(8000, 20_000)
    if rng.random() < 0.5:
        return np.sin(np.arange(length) * (2 * np.pi * low / rate)).astype(np.float32)
    inside = (hertz > low) & (hertz < low + log_uniform(rng, 300, 16_000))
    return fft.irfft(rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64) * inside)


def _swell(rng: Generator, length: int, rate: int) -> Floats:
    phase = np.arange(length, dtype=np.float32) * np.float32(2 * np.pi * log_uniform(rng, 0.25, 16) / rate)
    return 1 + np.float32(rng.uniform(0, 0.6)) * np.sin(phase + np.float32(rng.uniform(0, 7)))


def _level_change(rng: Generator, length: int, rate: int) -> Floats:
    """A step or a fade: down or up by some 20 dB, or up from nearly nothing, at the start or later."""
    start, seconds = rng.uniform(0, 0.5 * length), rng.choice([1e-4, rng.uniform(0, 1.5)])
    first_db, last_db = rng.permutation([0, -rng.triangular(4, 22, 28)])
    if rng.random() < 0.5:
        first_db, last_db = -rng.uniform(25, 90), 0
        if rng.random() < 0.35:
            start, seconds = 0, log_uniform(rng, 0.06, 2)
    ramp = np.clip((np.arange(0, length, 16) - start) / (seconds * rate), 0, 1)
    # Even in power 1/shape of the amplitude; a large shape is nearly even in decibels.
    shape = rng.choice([1, 2, 20])
    ends = 10 ** (np.array([first_db, last_db]) / 20 / shape)
    return np.repeat(np.float32(np.interp(ramp, [0, 1], ends) ** shape), 16)
