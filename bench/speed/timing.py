"""Timing side by side, and the row of a result."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bench import corpus
from gaintables.evaluation.trials import mixtures


class Row(NamedTuple):
    work: str
    ours: float
    unit: str
    other: str = ""
    theirs: float = 0

    def cells(self) -> list[str]:
        def figure(value: float) -> str:
            return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:#.3g} {self.unit}"

        comparison = [figure(self.theirs), f"{self.theirs / self.ours:,.2f}"] if self.other else ["", ""]
        return [self.work, figure(self.ours), self.other, *comparison]


def race(*jobs: Callable[[], object], rounds: int = 9, least_seconds: float = 0.02) -> np.ndarray:
    """Each job's median seconds. The jobs take turns, so that a busy moment hits them alike."""

    def timed(job: Callable[[], object], calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            job()
        return (time.perf_counter() - start) / calls

    for job in jobs:
        job()  # may compile
    calls = [1 + int(least_seconds / timed(job, 1)) for job in jobs]
    return np.median([list(map(timed, jobs, calls)) for _ in range(rounds)], axis=0)


def noisy_speech(audio, seconds: float, rate: int = 16_000) -> np.ndarray:
    """Held-out speech in held-out noise at 5 dB, repeated after a minute or so."""
    return np.resize(_mixtures(audio, rate), round(seconds * rate))


@cache
def _mixtures(audio, rate: int) -> np.ndarray:
    speech, noise = corpus.SCORING_SPEECH(audio), corpus.SCORING_NOISE(audio)
    if rate > 16_000:
        speech, noise = corpus.files(audio, "fullband/speech_*"), corpus.files(audio, "fullband/noise_*")
    trials = mixtures(speech, noise, [5], utterances=1, rate=rate, seed=2)
    return np.concatenate([trial.load().noisy for trial in trials])
