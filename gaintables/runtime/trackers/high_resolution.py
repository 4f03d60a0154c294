"""Noise tracking between the harmonics, after Hendriks, Heusdens, Jensen & Kjems (2009).

The idea is theirs. The rule, the correction and every constant are ours, chosen on the fitting audio.

A periodogram of a longer frame resolves the harmonics. Its fine bins P that lie below λσ² are taken for
noise, and draw the estimate σ² of the bins around them towards P/b. The bias b undoes that selection. In
Gaussian noise P/σ² is exponential, so

    b = E[P/σ² | P/σ² < λ] = ∫₀^λ x·e⁻ˣ dx / ∫₀^λ e⁻ˣ dx = 1 − λ/(e^λ − 1),

and the mean step is zero at the true σ², however the fine bins are correlated.
"""

import math

import numpy as np

from gaintables.runtime.arrays import copy_vectors, fill
from gaintables.runtime.durations import smoothing_factor
from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import WIDTH, Floats, evens, load, odds, padded, repeat, store, where
from gaintables.runtime.internals.structs import Vector
from gaintables.runtime.internals.transforms import real_fft
from gaintables.runtime.stft import DFT, Stft
from gaintables.runtime.trackers.tracker import Tracker

LONG_FRAMES = 3  # the long frame's length, in frames
THRESHOLD = 3.0  # λ
NOISE_TIME = 0.1  # s
# After a rise in the noise few bins pass the test. So σ² is held above a share of the least smoothed power
# of the last one to two FLOOR_TIMEs.
FLOOR_SHARE, FLOOR_TIME, FLOOR_SMOOTHING_TIME = 0.25, 1.0, 0.07

_FINE = 4  # the long transform's size over the short one's
_EDGE = 2 * WIDTH  # fine bins that are mirrored beyond each end
_NEVER_NOISE = np.float32(1e37)
# The state's rows, which the count of samples, the count of frames and each channel's long frame follow.
NOISE_PSD, SMOOTHED, RUNNING_MIN, LAST_MIN, ROWS = range(5)


def selection_bias(threshold: float) -> float:
    return 1 - threshold / math.expm1(threshold)


class HighResolutionTracker(Tracker):
    size: int  # of the long transform
    hop: int
    window: Vector  # of the long frame; zeros follow it, up to a whole vector
    is_complex: bool  # the DCT's bins are half as far apart as the DFT's
    weights: Vector  # of the fine bins around a bin: the short window's power response, which sums to 1
    threshold: float
    bias: float
    noise_alpha: float
    floor_share: float
    floor_alpha: float
    floor_frames: int
    fine_size: int  # floats for each array of fine bins

    def __init__(self, stft: Stft, linked: int, **settings: object) -> None:
        short, hop, size = stft.analysis_window, stft.hop / stft.rate, _FINE * stft.size
        length = LONG_FRAMES * len(short)
        window = np.zeros(padded(length), np.float32)[:length]
        window[:] = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2  # Hann
        window *= np.sqrt(_FINE * (short @ short) / (window @ window))  # so that both have one PSD
        reach = min(size // len(short), _EDGE)
        weights = np.abs(np.fft.fft(short, size)[np.arange(-reach, reach + 1)]) ** 2
        fine_size = _FINE * padded(stft.size // 2 + 1) + 2 * _EDGE + 2 * WIDTH
        super().__init__(
            initial_state=np.zeros(ROWS * stft.width + WIDTH + linked * (padded(length) + WIDTH), np.float32),
            scratch_size=5 * fine_size,
            size=size,
            hop=stft.hop,
            window=window,
            is_complex=stft.transform == DFT,
            weights=(weights / weights.sum()).astype(np.float32),
            threshold=THRESHOLD,
            bias=selection_bias(THRESHOLD),
            noise_alpha=smoothing_factor(NOISE_TIME, hop),
            floor_share=FLOOR_SHARE,
            floor_alpha=smoothing_factor(FLOOR_SMOOTHING_TIME, hop),
            floor_frames=math.ceil(FLOOR_TIME / hop),
            fine_size=fine_size,
            needs_samples=True,
            **settings,
        )

    @compiled
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> None:
        width = len(frame.power)
        counts, long_frames = state[ROWS * width :], state[ROWS * width + WIDTH :]
        if counts[0] == 0:
            copy_vectors(state[:width], state[SMOOTHED * width :])
            copy_vectors(state[:width], state[RUNNING_MIN * width :])
        counts[0] = min(counts[0] + self.hop, len(self.window))
        _fine_periodogram(self, long_frames, frame.hops, scratch)
        if counts[0] == len(self.window):
            _follow_gaps(self, state[:width], scratch)
        counts[1] = (counts[1] + 1) % self.floor_frames
        _hold_above_minimum(self, state, frame.power, counts[1] == 0)


@inlined
def _fine_periodogram(
    tracker: HighResolutionTracker, long_frames: Floats, hops: Floats, scratch: Floats
) -> None:
    """Take in the newest hops, and leave the channels' mean periodogram in `scratch`, from _EDGE on."""
    window, size, part, hop = tracker.window, tracker.size, tracker.fine_size, tracker.hop
    fine, spectrum, windowed = scratch[_EDGE:], scratch[part : 3 * part], scratch[3 * part :]
    share, last = 1 / len(hops), size // 2
    fill(fine[: last + 1], TINY_POWER)
    for channel in range(len(hops)):
        samples = long_frames[channel * (len(long_frames) // len(hops)) :][: len(window)]
        copy_vectors(samples[hop:], samples)
        copy_vectors(hops[channel, :hop], samples[len(window) - hop :])
        for i in range(0, size, WIDTH):
            store(windowed, i, load(samples, i) * load(window, i) if i < len(window) else repeat(0))
        real_fft(windowed[:size], spectrum.view(np.complex64)[: last + 1])
        for k in range(0, last + 1, WIDTH):
            low, high = load(spectrum, 2 * k), load(spectrum, 2 * k + WIDTH)
            a, b = evens(low, high), odds(low, high)
            store(fine, k, load(fine, k) + (a * a + b * b) * share)
    fill(scratch[_EDGE + last + 1 : part], _NEVER_NOISE)
    for k in range(1, len(tracker.weights) // 2 + 1):
        scratch[_EDGE - k], fine[last + k] = fine[k], fine[last - k]


@inlined
def _follow_gaps(tracker: HighResolutionTracker, noise_psd: Floats, scratch: Floats) -> None:
    weights, step, unbias = tracker.weights, 1 - tracker.noise_alpha, 1 / tracker.bias
    first, apart = _EDGE - len(weights) // 2, _FINE if tracker.is_complex else _FINE // 2
    for k in range(0, len(noise_psd), WIDTH):
        noise, pull = load(noise_psd, k), repeat(0)
        for j in range(len(weights)):
            at = first + apart * k + j
            fine = evens(load(scratch, at), load(scratch, at + WIDTH))
            if tracker.is_complex:
                fine = evens(fine, evens(load(scratch, at + 2 * WIDTH), load(scratch, at + 3 * WIDTH)))
            pull = pull + where(fine < noise * tracker.threshold, fine * unbias - noise, 0) * weights[j]
        store(noise_psd, k, noise + pull * step)


@inlined
def _hold_above_minimum(tracker: HighResolutionTracker, state: Floats, power: Floats, is_due: bool) -> None:
    width, step = len(power), 1 - tracker.floor_alpha
    smoothed, running_min, last_min = (
        state[SMOOTHED * width :],
        state[RUNNING_MIN * width :],
        state[LAST_MIN * width :],
    )
    for k in range(0, width, WIDTH):
        p = load(smoothed, k) + (load(power, k) - load(smoothed, k)) * step
        lowest = min(load(running_min, k), p)
        store(smoothed, k, p)
        store(
            state,
            k,
            max(max(load(state, k), min(lowest, load(last_min, k)) * tracker.floor_share), TINY_POWER),
        )
        store(running_min, k, p if is_due else lowest)
        if is_due:
            store(last_min, k, lowest)
