"""Reading the recordings that a model is fitted to."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from gaintables.errors import GaintablesError
from gaintables.files.corpora import Paths, active_power, find_files, read_mono, resample
from gaintables.fitting.mixtures import FULLBAND_RATE, RATE
from gaintables.jobs import tracked
from gaintables.runtime.internals.lanes import Floats

_MAX_UTTERANCE_SECONDS = 8
_MAX_FULLBAND_SECONDS = 1200  # the few weights above 8 kHz need no more, and it would only fill the memory
_TREBLE_HERTZ, _MIN_TREBLE_SHARE = 10_000, 1e-5  # a recording with less power above this is not full-band


class Recordings(NamedTuple):
    wideband: list[Floats]  # at 16 kHz
    fullband: list[Floats]  # at 48 kHz: some of those that reach well past 8 kHz
    notes: dict[str, Any]  # identify the files without giving their names away


def read_speech(paths: Paths, progress: bool) -> Recordings:
    return _read(paths, "speech", _utterances, progress, min_seconds=1)


def read_noise(paths: Paths, progress: bool) -> Recordings:
    return _read(paths, "noise", _whole, progress, min_seconds=1)


def read_rooms(paths: Paths | None, progress: bool) -> Recordings:
    return Recordings([], [], {}) if paths is None else _read(paths, "rooms", _whole, progress, min_seconds=0)


def digest_of(paths: Iterable[Path]) -> str:
    """The SHA-256 of the files' sorted SHA-256 digests, which neither names nor order change."""

    def digest(path: Path) -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return hashlib.sha256(b"".join(sorted(map(digest, paths)))).hexdigest()


def _read(
    paths: Paths,
    kind: str,
    pieces_of: Callable[[Floats, int], list[Floats]],
    progress: bool,
    min_seconds: float,
) -> Recordings:
    files = find_files(paths)
    wideband, fullband, fullband_seconds = [], [], 0.0
    # Shuffled, so that the full-band share is not all from the first folder.
    for index in tracked(
        np.random.default_rng(0).permutation(len(files)), f"Reading {kind}" if progress else None
    ):
        audio, rate = read_mono(files[index].path)
        audio -= audio.mean()
        audio /= np.abs(audio).max() or 1
        if not (pieces := pieces_of(resample(audio, rate, RATE), RATE)):
            raise GaintablesError(f"{files[index].name} is silent or too brief: leave it out of the {kind}")
        wideband += pieces
        audio = audio[: int((_MAX_FULLBAND_SECONDS - fullband_seconds) * rate)]
        if _has_treble(audio, rate):
            fullband += pieces_of(resample(audio, rate, FULLBAND_RATE), FULLBAND_RATE)
            fullband_seconds = min(fullband_seconds + len(audio) / rate, _MAX_FULLBAND_SECONDS)
    seconds = round(sum(map(len, wideband)) / RATE, 1)
    if seconds < min_seconds:
        raise GaintablesError(
            f"there is only {seconds} s of {kind}: give a second at least, or better minutes"
        )
    notes = {"files": len(files), "seconds": seconds, "sha256": digest_of(file.path for file in files)}
    return Recordings(wideband, fullband, {f"{kind}_{key}": value for key, value in notes.items()})


def _has_treble(audio: Floats, rate: int) -> bool:
    size = 512
    frames = audio[: len(audio) // size * size].reshape(-1, size) * np.hanning(size).astype(np.float32)
    power = np.square(np.abs(fft.rfft(frames))).sum(axis=0)
    return power[fft.rfftfreq(size, 1 / rate) > _TREBLE_HERTZ].sum() > _MIN_TREBLE_SHARE * power.sum()


def _whole(recording: Floats, rate: int) -> list[Floats]:
    return [recording] if recording.any() else []


def _utterances(recording: Floats, rate: int) -> list[Floats]:
    """Pieces at an active level of 1, without the long silences before and after their speech."""
    level, margin = np.float32(np.sqrt(active_power(recording, rate))), rate // 4
    utterances = []
    for piece in np.array_split(recording, -(-len(recording) // (_MAX_UTTERANCE_SECONDS * rate))):
        if (loud := np.flatnonzero(np.abs(piece) > level / 2)).size and len(piece) >= rate // 10:
            utterances.append(piece[max(loud[0] - margin, 0) : loud[-1] + margin] / level)
    return utterances
