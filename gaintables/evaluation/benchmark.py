"""What a table costs and gains, against mpmath, `exact` and the papers' nearest neighbour on a 1 dB grid."""

import math
import os
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gaintables import demo
from gaintables.enhancer.stages import Stages
from gaintables.enhancer.states import gain_floor
from gaintables.errors import GaintablesError
from gaintables.table import BinaryTable, Table
from gaintables.table.accuracy import Gain, error_db, in_loop, midpoints
from gaintables.table.base import OCTAVE_DB
from gaintables.table.loading import as_table
from gaintables.table.verifying import estimator_of, truth_of

BINS = 65_536
ERROR_POINTS = 40_000
MPMATH_POINTS = 8
PACE_SECONDS = 0.01  # a real-time loop sleeps this long between blocks, and its caches go cold


class Row(NamedTuple):
    """One way of getting a gain. For binary gains the errors are the percentage of wrong decisions."""

    way: str
    nanoseconds: float  # a bin, at SNRs like the demo clip's that are new in each call
    paced_nanoseconds: float | None = None  # the same, with a pause before each call
    loop_error: float | None = None  # worst, in dB, where ξ ≥ γ/100
    error: float | None = None  # worst, in dB, anywhere
    audio_change_db: float | None = None  # of the enhanced demo clip, relative to that with exact gains


def benchmark(table: Table | BinaryTable | str | os.PathLike[str]) -> list[Row]:
    """Compare four ways of getting a table's gain.

    Args:
        table: A table that was built from a named estimator, or its shipped name or path.

    Returns:
        A row each for the table, the nearest neighbour, `exact` and mpmath.
    """
    table = as_table(table)
    estimator = estimator_of(table)
    if estimator is None:
        raise GaintablesError(f"{table.name} names no formula to compare it with: choose another table")
    _, noisy, rate = demo.clip()
    loop = _Loop(table, noisy, rate)
    continuous = table.continuous if isinstance(table, BinaryTable) else table
    exact = truth_of(table)
    reference, *heard = loop.enhance(exact, truth_of(continuous))
    snrs = np.array([np.resize(snr, BINS) for snr in heard], np.float32)
    xi, gamma = _spread(table)
    truth = exact(xi, gamma)

    def errors(gain: np.ndarray, truth: np.ndarray, loop: np.ndarray) -> tuple[float, float]:
        if isinstance(table, BinaryTable):
            wrong = 100 * ((gain == 1) != (truth == 1))
            return wrong.mean(where=loop), wrong.mean()
        wrong = error_db(gain, truth)
        return wrong.max(where=loop, initial=0), wrong.max()

    rows = []
    for way, gain, feed in (
        ("table", table, continuous),
        ("nearest 1 dB", nearest_neighbour(table), nearest_neighbour(continuous)),
    ):
        change = np.linalg.norm(loop.enhance(gain, feed)[0] - reference) / np.linalg.norm(reference)
        change_db = 20 * np.log10(change) if change else -np.inf
        times = _median_time(gain, snrs, 50), _median_time(gain, snrs, 11, PACE_SECONDS)
        rows.append(Row(way, *times, *errors(gain(xi, gamma), truth, in_loop(xi, gamma)), change_db))

    by_mpmath = np.vectorize(estimator.by_mpmath, otypes=[float])
    few = np.linspace(0, len(xi) - 1, MPMATH_POINTS).astype(int)
    against_mpmath = errors(truth[few], by_mpmath(xi[few], gamma[few]), in_loop(xi[few], gamma[few]))
    rows.append(Row("exact", _median_time(exact, snrs, 3), None, *against_mpmath))
    return [*rows, Row("mpmath", _median_time(by_mpmath, snrs[:, :: BINS // MPMATH_POINTS], 2))]


class _Loop:
    """A table's paper's enhancer, with a ξ recursion that takes its gains from anywhere."""

    def __init__(self, table: Table | BinaryTable, noisy: np.ndarray, rate: int) -> None:
        self._stages, self._samples = Stages(table, rate), len(noisy)
        self._spectra = self._stages.analyse(noisy)
        _, self._gamma, self._noise = self._stages.estimate(self._spectra)

    def enhance(self, gain: Gain, feed: Gain) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The audio, and the ξ and γ that it took. `feed` drives the recursion and `gain` is applied."""
        method, gamma, noise = self._stages.method, self._gamma.astype(float), self._noise
        floor = gain_floor(method.max_attenuation_db)
        xi, speech_snr = np.empty_like(gamma), 1.0
        for frame, now in enumerate(gamma):
            xi[frame] = self._stages.decision_directed(speech_snr, now)
            speech_snr = np.maximum(feed(xi[frame], now), floor) ** 2 * now
        estimate = self._stages.apply(self._spectra, np.maximum(gain(xi, gamma), floor), gamma, noise)
        return self._stages.synthesise(estimate, self._samples), xi, gamma


def _spread(table: Table | BinaryTable) -> np.ndarray:
    """Rows ξ and γ: random points over the whole grid, and as many in the patches that cover a ridge."""
    rng = np.random.default_rng(0)
    points = np.exp2(
        [rng.uniform(axis.low, axis.high, ERROR_POINTS) for axis in (table.xi_axis, table.gamma_axis)]
    )
    if isinstance(table, Table) and table.patches:
        ridge = midpoints(table)[:, 3 * table.xi_axis.cells * table.gamma_axis.cells :]
        points = np.hstack([points, rng.permutation(ridge, axis=1)[:, :ERROR_POINTS]])
    return points


def nearest_neighbour(table: Table | BinaryTable) -> Gain:
    """The papers' practice, in NumPy: the exact gain at the nearest point of a 1 dB grid."""
    rows, columns = (
        np.arange(round(axis.low * OCTAVE_DB), round(axis.high * OCTAVE_DB) + 1)
        for axis in (table.xi_axis, table.gamma_axis)
    )
    gains = truth_of(table)(10 ** (rows[:, None] / 10), 10 ** (columns / 10)).astype(np.float32).ravel()

    def index(snr: np.ndarray, grid_db: np.ndarray) -> np.ndarray:
        first, last = grid_db[[0, -1]].tolist()
        position = np.log(snr)  # NumPy vectorises this on more CPUs than log10
        position *= 10 / math.log(10)
        position -= first
        return np.rint(position.clip(0, last - first, out=position), out=position)

    return lambda xi, gamma: gains.take(
        (index(xi, rows) * len(columns) + index(gamma, columns)).astype(np.intp)
    )


def call_times(
    gain: Callable[..., object], batches: Iterator[np.ndarray], calls: int, pause_seconds: float = 0
) -> list[float]:
    """The nanoseconds a bin of each call. Every call takes the next batch, whose rows are ξ and γ."""
    times = []
    for xi, gamma in islice(batches, calls):
        if pause_seconds:
            time.sleep(pause_seconds)
        start = time.perf_counter_ns()
        gain(xi, gamma)
        times.append((time.perf_counter_ns() - start) / xi.size)
    return times


def _median_time(gain: Gain, snrs: np.ndarray, calls: int, pause_seconds: float = 0) -> float:
    """Each call's SNRs are shifted along the array, and each of them by up to 1 dB."""
    rng = np.random.default_rng(0)
    jitter = 10 ** (rng.uniform(-0.1, 0.1, snrs.shape).astype(np.float32))
    batches = [np.roll(snrs, rng.integers(BINS), axis=1) * jitter for _ in range(calls)]
    return float(np.median(call_times(gain, iter(batches), calls, pause_seconds)))
