"""Noise tracking by optimal smoothing and minimum statistics (Martin 2001, whose equation numbers these are).

His smoothing factors are for a hop of 16 ms, and are kept here as times.
"""

import numpy as np

from gaintables.runtime.arrays import copy_vectors, fill, mean
from gaintables.runtime.durations import smoothing_factor
from gaintables.runtime.estimator import Frame
from gaintables.runtime.internals.compiling import compiled, inlined, viewing
from gaintables.runtime.internals.lanes import WIDTH, Floats, load, store, where
from gaintables.runtime.internals.structs import Vector
from gaintables.runtime.stft import Stft
from gaintables.runtime.trackers.tracker import Tracker

SUBWINDOWS, SUBWINDOW_TIME = 8, 0.192  # U, and V in seconds
# The state's rows. VARIANCE is over MEAN², which keeps it within float32.
NOISE_PSD, SMOOTHED, MEAN, VARIANCE, RUNNING_MIN, SUBWINDOW_MIN, HAS_LOCAL_MIN, MINIMA = range(8)
# The numbers in its last row.
HAS_STARTED, CORRECTION, SUBWINDOW_FRAME, SUBWINDOW = range(4)

# Table III: M(D), for the mean of the minimum of D frames. It tends to 1.
_D = 1, 2, 5, 8, 10, 15, 20, 30, 40, 60, 80, 120, 140, 160, np.inf
_M = 0, 0.26, 0.48, 0.58, 0.61, 0.668, 0.705, 0.762, 0.8, 0.841, 0.865, 0.89, 0.9, 0.91, 1
_NO_MINIMUM = np.float32(1e37)
_FIRST_VARIANCE = np.float32(0.1)  # about that of steady noise


class MinimumStatisticsTracker(Tracker):
    bins: int
    hop_seconds: float
    correction_alpha: float
    max_alpha: float
    min_alpha: float
    max_beta: float
    subwindow_frames: int
    window_m: float
    subwindow_m: float

    def __init__(self, stft: Stft, **settings: object) -> None:
        hop = stft.hop / stft.rate
        frames = max(round(SUBWINDOW_TIME / hop), 3)
        window_m, subwindow_m = np.interp(
            -np.power([SUBWINDOWS * frames, frames], -0.5), -np.power(_D, -0.5), _M
        )
        super().__init__(
            initial_state=np.zeros((MINIMA + SUBWINDOWS) * stft.width + WIDTH, np.float32),
            scratch_size=stft.width,
            bins=stft.bins,
            hop_seconds=hop,
            correction_alpha=smoothing_factor(0.0449, hop),  # 0.7
            max_alpha=smoothing_factor(0.392, hop),  # 0.96
            min_alpha=smoothing_factor(0.0133, hop),  # 0.3
            max_beta=smoothing_factor(0.0717, hop),  # 0.8
            subwindow_frames=frames,
            window_m=window_m,
            subwindow_m=subwindow_m,
            **settings,
        )

    @compiled
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> None:
        width = len(frame.power)
        numbers = state[(MINIMA + SUBWINDOWS) * width :]
        if not numbers[HAS_STARTED]:
            for index in range(1, MINIMA + SUBWINDOWS):
                copy_vectors(_row(state, NOISE_PSD, width), _row(state, index, width))
            fill(_row(state, VARIANCE, width), _FIRST_VARIANCE)
            _open_subwindow(state, width)
            numbers[HAS_STARTED] = numbers[CORRECTION] = 1
        _smooth(self, state, numbers, frame.power, scratch)
        _follow_minimum(self, state, numbers, scratch[:width])


@viewing
def _row(state: Floats, index: int, width: int) -> Floats:
    return state[index * width : (index + 1) * width]


@inlined
def _open_subwindow(state: Floats, width: int) -> None:
    fill(_row(state, RUNNING_MIN, width), _NO_MINIMUM)
    fill(_row(state, HAS_LOCAL_MIN, width), np.float32(0))


@inlined
def _smooth(
    tracker: MinimumStatisticsTracker, state: Floats, numbers: Floats, power: Floats, inverse_q: Floats
) -> None:
    """Update the smoothed power, and give 1/Q: its variance, as the inverse of its degrees of freedom."""
    width, bins = len(power), tracker.bins
    noise_psd, smoothed = _row(state, NOISE_PSD, width), _row(state, SMOOTHED, width)
    means, variances = _row(state, MEAN, width), _row(state, VARIANCE, width)
    level, factor = mean(smoothed[:bins]), tracker.correction_alpha
    correction = max(1 / (1 + (level / mean(power[:bins]) - 1) ** 2), 0.7)  # eqs. 9 and 10
    numbers[CORRECTION] = factor * numbers[CORRECTION] + (1 - factor) * correction
    max_alpha, max_beta = tracker.max_alpha * numbers[CORRECTION], tracker.max_beta
    snr = level / mean(noise_psd[:bins])
    min_alpha = max(min(tracker.min_alpha, snr ** (-tracker.hop_seconds / 0.064)), 1e-3)  # eq. 12
    for k in range(0, width, WIDTH):
        noise, p, old_mean = load(noise_psd, k), load(smoothed, k), load(means, k)
        excess = min(p / noise, 1e6) - 1
        alpha = max(max_alpha / (1 + excess * excess), min_alpha)  # eq. 11
        p = p * alpha + load(power, k) * (1 - alpha)
        beta = min(alpha * alpha, max_beta)
        new_mean = old_mean * beta + p * (1 - beta)  # eqs. 20 to 22
        fall, change = old_mean / new_mean, (p - old_mean) / new_mean
        variance = (load(variances, k) * fall * fall + change * change * (1 - beta)) * beta
        variance, ratio = min(max(variance, 1e-9), 1e9), min(max(new_mean / noise, 1e-6), 1e6)
        store(smoothed, k, p)
        store(means, k, new_mean)
        store(variances, k, variance)
        store(inverse_q, k, min(variance * ratio * ratio * 0.5, 0.5))  # eq. 23


@inlined
def _follow_minimum(
    tracker: MinimumStatisticsTracker, state: Floats, numbers: Floats, inverse_q: Floats
) -> None:
    """The search over subwindows, in which each candidate is raised by the bias of a minimum."""
    width, frames = len(inverse_q), tracker.subwindow_frames
    noise_psd, smoothed = _row(state, NOISE_PSD, width), _row(state, SMOOTHED, width)
    running_min, subwindow_min = _row(state, RUNNING_MIN, width), _row(state, SUBWINDOW_MIN, width)
    has_local_min = _row(state, HAS_LOCAL_MIN, width)
    mean_inverse_q = mean(inverse_q[: tracker.bins])
    overall_bias = 1 + 2.12 * np.sqrt(mean_inverse_q)
    numbers[SUBWINDOW_FRAME] += 1
    is_first, is_last = numbers[SUBWINDOW_FRAME] == 1, numbers[SUBWINDOW_FRAME] == frames
    for k in range(0, width, WIDTH):
        p, q = load(smoothed, k) * overall_bias, load(inverse_q, k)
        candidate = p * _bias(q, SUBWINDOWS * frames, tracker.window_m)
        is_new = candidate < load(running_min, k)
        store(running_min, k, min(candidate, load(running_min, k)))
        store(
            subwindow_min, k, where(is_new, p * _bias(q, frames, tracker.subwindow_m), load(subwindow_min, k))
        )
        if not is_first:  # a minimum at either end of a subwindow is not a local one
            store(has_local_min, k, where(is_new, not is_last, load(has_local_min, k)))
        if not (is_first or is_last):
            store(noise_psd, k, min(load(subwindow_min, k), load(noise_psd, k)))
    if is_last:
        copy_vectors(running_min, _row(state, MINIMA + int(numbers[SUBWINDOW]), width))
        numbers[SUBWINDOW_FRAME], numbers[SUBWINDOW] = 0, (numbers[SUBWINDOW] + 1) % SUBWINDOWS
        _close_subwindow(state, width, mean_inverse_q)
        _open_subwindow(state, width)


@inlined
def _bias(inverse_q: Floats, frames: int, m: float) -> Floats:
    """Eq. 17."""
    return 1 + inverse_q * (2 * (frames - 1) * (1 - m)) / (1 - inverse_q * (2 * m))


@inlined
def _close_subwindow(state: Floats, width: int, mean_inverse_q: float) -> None:
    """Take the window's minimum, unless a local one a little above it shows that the noise is rising."""
    max_rise = (
        8 if mean_inverse_q < 0.03 else 4 if mean_inverse_q < 0.05 else 2 if mean_inverse_q < 0.06 else 1.2
    )
    minima = state[MINIMA * width :]
    for k in range(0, width, WIDTH):
        lowest, local = load(minima, k), load(state, SUBWINDOW_MIN * width + k)
        for index in range(1, SUBWINDOWS):
            lowest = min(lowest, load(minima, index * width + k))
        rises = (load(state, HAS_LOCAL_MIN * width + k) > 0) & (local > lowest) & (local < lowest * max_rise)
        store(state, NOISE_PSD * width + k, where(rises, local, lowest))
        for index in range(SUBWINDOWS):
            store(minima, index * width + k, where(rises, local, load(minima, index * width + k)))
