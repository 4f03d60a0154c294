"""Collections of recordings, for fitting and scoring: finding, reading, resampling and measuring them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaintables.enhancer.plan import MAX_RATE, MIN_RATE
from gaintables.enhancer.signals import refuse_bad_samples
from gaintables.errors import GaintablesError
from gaintables.files.folders.finding import find_audio
from gaintables.files.formats import as_float
from gaintables.files.reading.opening import open_source

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]  # a folder, a file, or several of either


# ITU-T P.56, method B.
ENVELOPE_SECONDS = 0.03
HANGOVER_SECONDS = 0.2
MARGIN_DB = 15.9


class File(NamedTuple):
    name: str  # as reported: the path below the folder that all files of its kind share
    path: Path


def find_files(source: Paths) -> list[File]:
    found: set[Path] = set()
    for given in [source] if isinstance(source, str | os.PathLike) else source:
        if not isinstance(given, str | os.PathLike):
            raise GaintablesError(f"audio is given as folders or files here, not as {type(source).__name__}")
        path = Path(given).absolute()  # workers have a working folder of their own
        if not path.exists():
            raise GaintablesError(f"{given} does not exist; name a folder of audio files, or a file")
        inside = find_audio(path) if path.is_dir() else [path]
        if not inside:
            raise GaintablesError(f"{given} holds no audio files; name a folder that does")
        found.update(inside)
    if not found:
        raise GaintablesError("the list of files is empty; name a folder of audio files, or a file")
    root = os.path.commonpath([path.parent for path in found])
    return [File(path.relative_to(root).as_posix(), path) for path in sorted(found)]


def read_mono(path: Path) -> tuple[np.ndarray, int]:
    with open_source(path) as source:
        if not MIN_RATE <= source.rate <= MAX_RATE:
            raise GaintablesError(f"{path.name} is at {source.rate} Hz, which is no audio rate; resample it")
        blocks = [as_float(block).mean(axis=1) for block in source.blocks]
    audio = np.concatenate([np.empty(0, np.float32), *blocks])
    if source.cut_off or source.holes or source.unread_bytes or len(audio) == 0:
        raise GaintablesError(f"{path.name} is cut off, damaged or empty; repair it or leave it out")
    refuse_bad_samples(audio, path.name)
    return audio, source.rate


def active_power(speech: np.ndarray, rate: int) -> float:
    """The mean square of speech over the time that it is active: its active level, as a power.

    This is method B of ITU-T P.56. Where the standard interpolates between thresholds 6 dB apart,
    every threshold is tried, so the result scales exactly with the signal.
    """
    from scipy.ndimage import maximum_filter1d
    from scipy.signal import lfilter  # imports scipy.stats, which takes a second

    speech = np.asarray(speech, np.float64)
    energy = speech @ speech
    if energy == 0:
        return 0.0
    pole = np.exp(-1 / (ENVELOPE_SECONDS * rate))
    envelope = lfilter([(1 - pole) ** 2], [1, -2 * pole, pole**2], np.abs(speech))
    hangover = round(HANGOVER_SECONDS * rate / 2)
    held = maximum_filter1d(envelope, 2 * hangover + 1, mode="constant", origin=hangover)

    thresholds = np.sort(held)
    powers = energy / np.arange(len(speech), 0, -1)  # over the samples at or above each threshold
    within_margin = powers <= thresholds**2 * 10 ** (MARGIN_DB / 10)
    return float(powers[np.argmax(within_margin)])  # a lone click meets no threshold: all of it counts


def resample(signal: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    if rate == new_rate:
        return signal
    from scipy.signal import resample_poly

    return resample_poly(signal, new_rate, rate)
