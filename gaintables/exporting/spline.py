"""A gain in a few kilobytes: its logarithm as a quadratic B-spline over log ξ and log γ.

On those axes a gain is nearly a plane, so 16-bit coefficients about 1 dB apart are as accurate as a full
table, away from a ridge. The price is two logarithms and an exponential for each bin.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import NdBSpline, make_lsq_spline

from gaintables.runtime.cells import Axis
from gaintables.table.accuracy import SILENT_GAIN, Gain, WorstError, worst_errors

DEGREE = 2
MIN_COEFFICIENTS = (DEGREE + 1) ** 2
MAX_COEFFICIENTS = 2**16  # more would gain little beside their rounding to 16 bits
MAX_CODE = 2**16 - 1
MAX_LOG2_GAIN = 120  # within a float32's range, however the spline overshoots
SAMPLES_PER_INTERVAL = 4


@dataclass(frozen=True)
class Spline:
    """log2 gain = offset + step·spline(codes), with knots evenly spaced in log ξ and log γ."""

    xi_axis: Axis  # of the axes, only the ranges count
    gamma_axis: Axis
    codes: np.ndarray  # uint16: rows ξ, columns γ
    offset: float
    step: float

    @property
    def intervals(self) -> tuple[int, int]:
        return self.codes.shape[0] - DEGREE, self.codes.shape[1] - DEGREE

    def __call__(self, xi: np.ndarray, gamma: np.ndarray) -> np.ndarray:
        """The gain in float64, at SNRs within the ranges."""
        knots = tuple(map(_knots, (self.xi_axis, self.gamma_axis), self.intervals))
        points = np.log2(np.stack(np.broadcast_arrays(xi, gamma), axis=-1))
        return np.exp2(NdBSpline(knots, self.offset + self.step * self.codes, DEGREE)(points))

    def worst_errors(self, truth: Gain) -> tuple[WorstError, WorstError]:
        """In the loop's region and anywhere."""
        axes = self.xi_axis, self.gamma_axis
        starts = np.exp2(np.meshgrid(*map(_samples, axes, self.intervals))).reshape(2, -1)
        bits = math.floor(math.log2(self.intervals[0] / (self.xi_axis.high - self.xi_axis.low)))
        return worst_errors(self, truth, (replace(axes[0], bits=bits), replace(axes[1], bits=bits)), starts)


def fit_spline(gain: Gain, xi_axis: Axis, gamma_axis: Axis, coefficients: float) -> Spline:
    """The least-squares spline of at most that many coefficients, about as dense on one axis as the other."""
    count = int(min(coefficients, MAX_COEFFICIENTS))
    aspect = (xi_axis.high - xi_axis.low) / (gamma_axis.high - gamma_axis.low)
    rows = min(max(int(math.sqrt(count * aspect)), DEGREE + 1), count // (DEGREE + 1))
    axes, intervals = (xi_axis, gamma_axis), (rows - DEGREE, count // rows - DEGREE)
    log_xi, log_gamma = samples = list(map(_samples, axes, intervals))
    fit = np.log2(np.maximum(gain(np.exp2(log_xi)[:, None], np.exp2(log_gamma)), SILENT_GAIN), dtype=float)
    for points, knots in zip(samples, map(_knots, axes, intervals), strict=True):
        fit = make_lsq_spline(points, fit, knots, DEGREE).c.T  # on a grid, one axis at a time is exact
    fit = fit.clip(-MAX_LOG2_GAIN, MAX_LOG2_GAIN)
    step = max(np.ptp(fit), 1) / MAX_CODE
    return Spline(xi_axis, gamma_axis, np.rint((fit - fit.min()) / step).astype(np.uint16), fit.min(), step)


def _knots(axis: Axis, intervals: int) -> np.ndarray:
    return axis.low + (axis.high - axis.low) * np.arange(-DEGREE, intervals + DEGREE + 1) / intervals


def _samples(axis: Axis, intervals: int) -> np.ndarray:
    return np.linspace(axis.low, axis.high, SAMPLES_PER_INTERVAL * intervals + 1)
