"""What is scored: speech to be mixed with noise, pairs of clean and noisy files, or noisy files alone.

A trial holds paths and reads its audio only in the worker that scores it.
"""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaintables.enhancer.plan import MAX_RATE, MIN_RATE
from gaintables.errors import GaintablesError
from gaintables.evaluation.mixing import SnrOver, mix
from gaintables.files.corpora import File, Paths, find_files, read_mono, resample

SNR_LIMIT_DB = 100  # beyond it float32 cannot hold both the speech and the noise
MAX_LEAD_IN = 60  # seconds


class Recording(NamedTuple):
    clean: np.ndarray  # empty where none is known
    noisy: np.ndarray
    rate: int

    @property
    def has_clean(self) -> bool:
        return len(self.clean) > 0


class Output(NamedTuple):
    """What a system made of a recording."""

    audio: np.ndarray
    # Of a DCT system: gives the clean coefficients and their estimates, before synthesis.
    dct_coefficients: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None


System = Callable[[Recording], Output]


@dataclass(frozen=True)
class Mixture:
    speech: File
    noise: File
    snr_db: float
    seed: int
    snr_over: SnrOver
    lead_in: float
    rate: int | None  # None keeps the speech file's

    def __str__(self) -> str:
        return f"{self.speech.name} with {self.noise.name} at {self.snr_db:g} dB"

    def labels(self) -> dict[str, str | float]:
        return {"speech": self.speech.name, "noise": self.noise.name, "snr_db": self.snr_db}

    def load(self) -> Recording:
        speech, file_rate = read_mono(self.speech.path)
        rate = self.rate or file_rate
        speech = resample(speech, file_rate, rate)
        noise = _read_noise(self.noise.path, self.noise.path.stat().st_mtime_ns, rate)
        # Seeded by name: the excerpt is the same at every SNR, and whatever else the corpus holds.
        names = [zlib.crc32(os.fsencode(file.path.name)) for file in (self.speech, self.noise)]
        rng = np.random.default_rng([self.seed, *names])
        clean, noisy = mix(
            speech, noise, rate, self.snr_db, rng, snr_over=self.snr_over, lead_in=self.lead_in
        )
        return Recording(clean, noisy, rate)


@dataclass(frozen=True)
class Pair:
    clean: File
    noisy: File

    def __str__(self) -> str:
        return self.noisy.name

    def labels(self) -> dict[str, str | float]:
        return {"clean": self.clean.name, "noisy": self.noisy.name}

    def load(self) -> Recording:
        (clean, clean_rate), (noisy, rate) = read_mono(self.clean.path), read_mono(self.noisy.path)
        if (len(clean), clean_rate) != (len(noisy), rate):
            raise GaintablesError(
                f"it has {len(noisy)} samples at {rate} Hz, and the clean {self.clean.name} has {len(clean)} "
                f"at {clean_rate} Hz; a pair must match sample for sample"
            )
        return Recording(clean, noisy, rate)


@dataclass(frozen=True)
class Unpaired:
    """A recording that was made in noise."""

    noisy: File

    def __str__(self) -> str:
        return self.noisy.name

    def labels(self) -> dict[str, str | float]:
        return {"noisy": self.noisy.name}

    def load(self) -> Recording:
        return Recording(np.empty(0, np.float32), *read_mono(self.noisy.path))


Trial = Mixture | Pair | Unpaired


def mixtures(
    speech: Paths,
    noise: Paths,
    snrs: Sequence[float] = (0, 5, 10, 15),
    *,
    utterances: int | None = None,
    seed: int = 0,
    snr_over: SnrOver = "active",
    lead_in: float = 0.0,
    rate: int | None = None,
) -> list[Mixture]:
    """Every noise at every SNR with all the speech files, or with `utterances` of them, dealt in turn."""
    snrs = list(dict.fromkeys(float(snr) for snr in np.atleast_1d(snrs)))
    if not snrs or not all(abs(snr) <= SNR_LIMIT_DB for snr in snrs):
        raise GaintablesError(f"give one or more SNRs within ±{SNR_LIMIT_DB} dB, not {snrs}")
    if snr_over not in ("active", "whole"):
        raise GaintablesError(f"the SNR is over 'active' speech or the 'whole' file, not {snr_over!r}")
    if not 0 <= lead_in <= MAX_LEAD_IN:
        raise GaintablesError(f"the lead-in must be 0 to {MAX_LEAD_IN} seconds, not {lead_in}")
    if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
        raise GaintablesError(f"the rate must be {MIN_RATE} to {MAX_RATE} Hz, not {rate}")
    if seed < 0:
        raise GaintablesError(f"the seed must be 0 or more, not {seed}")
    if utterances is not None and utterances < 1:
        raise GaintablesError(f"each noise and SNR needs at least 1 utterance, not {utterances}")

    speeches, noises = find_files(speech), find_files(noise)
    hand = min(utterances or len(speeches), len(speeches))
    deck = cycle([speeches[index] for index in np.random.default_rng(seed).permutation(len(speeches))])
    return [
        Mixture(speech_file, noise_file, snr, seed, snr_over, lead_in, rate)
        for noise_file in noises
        for snr in snrs
        for speech_file in sorted(islice(deck, hand))
    ]


def pairs(clean: Paths, noisy: Paths, outputs: Iterable[File] = ()) -> tuple[list[Pair], dict[str, str]]:
    """The noisy files with their clean ones, and for each file that is left over, the reason."""
    cleans = find_files(clean)
    noisies = _files_other_than(noisy, [*cleans, *outputs])
    clean_of = matches(noisies, cleans)
    if not clean_of:
        raise GaintablesError(
            f"no noisy file matches one clean file by name (such as {noisies[0].name} and {cleans[0].name}); "
            "for a.wav, call the noisy file a.wav or a_anything.wav"
        )
    left_over = {
        file.name: "not exactly one clean file has its name" for file in noisies if file not in clean_of
    }
    left_over |= {
        file.name: "no noisy file has its name" for file in sorted({*cleans} - {*clean_of.values()})
    }
    return [Pair(source, file) for file, source in clean_of.items()], left_over


def unpaired(noisy: Paths, outputs: Iterable[File] = ()) -> list[Unpaired]:
    return [Unpaired(file) for file in _files_other_than(noisy, outputs)]


def matches(files: Iterable[File], sources: Iterable[File]) -> dict[File, File]:
    """Each of `files` that is named after exactly one of `sources`, with that one."""
    by_stem = defaultdict(list)
    for source in sources:
        by_stem[source.path.stem].append(source)
    matched = {}
    for file in files:
        namesakes = next((by_stem[stem] for stem in _stems(file.path.stem) if stem in by_stem), [])
        if len(namesakes) > 1:
            namesakes = _in_like_folders(file, namesakes)
        if len(namesakes) == 1:
            matched[file] = namesakes[0]
    return matched


def _files_other_than(noisy: Paths, others: Iterable[File]) -> list[File]:
    """A corpus may keep clean/ or enhanced/ inside its noisy folder."""
    files, excluded = find_files(noisy), {file.path for file in others}
    return [file for file in files if file.path not in excluded] or files


def _stems(stem: str) -> list[str]:
    """sp01_car_sn5, sp01_car, sp01."""
    return [stem[: end.start()] for end in re.finditer(r"[-_. ]|$", stem)][::-1]


def _in_like_folders(noisy: File, namesakes: list[File]) -> list[File]:
    """For car/ann/1.wav: the clean car/ann/1.wav, or failing that ann/1.wav, or failing that 1.wav."""
    folders = noisy.path.parent.parts
    for start in range(len(folders) + 1):
        if found := [file for file in namesakes if Path(file.name).parent.parts == folders[start:]]:
            return found
    return []


@lru_cache(maxsize=1)  # trials come noise by noise, and a noise may be an hour long
def _read_noise(path: Path, modified: int, rate: int) -> np.ndarray:
    return resample(*read_mono(path), rate)
