"""A user's mpmath function as a gain on arrays, evaluated on all cores."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import mpmath as mp
import numpy as np

from gaintables.errors import GaintablesError
from gaintables.jobs import run_jobs
from gaintables.table.accuracy import place
from gaintables.table.continuous import LARGEST_GAIN

JOB_POINTS = 1024
RECHECKED_EVERY = 64
AGREEMENT = 2.0**-26  # a quarter of float32's rounding


@dataclass(frozen=True)
class Formula:
    function: Callable[..., Any]
    parameters: Mapping[str, Any]
    digits: int
    executor: Executor | None = None

    def __call__(self, xi: np.ndarray, gamma: np.ndarray) -> np.ndarray:
        pairs = xi + 1j * gamma
        points, inverse = np.unique(pairs, return_inverse=True)  # neighbouring cells share their edges
        jobs = np.array_split(points, 1 + len(points) // JOB_POINTS)
        job = partial(_evaluate, self.function, self.parameters, self.digits)
        return np.concatenate(list(run_jobs(job, jobs, self.executor)))[inverse].reshape(pairs.shape)


def _evaluate(
    function: Callable[..., Any], parameters: Mapping[str, Any], digits: int, points: np.ndarray
) -> list[float]:
    def gain(point: complex) -> float:
        try:
            value = mp.mpmathify(function(mp.mpf(point.real), mp.mpf(point.imag), **parameters))
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise GaintablesError(
                f"the function fails at {place(point.real, point.imag)} ({cause}): "
                "fix it there, or narrow the range"
            ) from error
        if value.imag or not 0 <= value.real <= LARGEST_GAIN:
            raise GaintablesError(
                f"the function gives {mp.nstr(value)} at {place(point.real, point.imag)}: "
                "a gain must be real, finite and not negative"
            )
        return float(value.real)

    with mp.workdps(digits):
        gains = [gain(point) for point in points.tolist()]
    with mp.workdps(2 * digits):
        for point, rough in zip(points[::RECHECKED_EVERY].tolist(), gains[::RECHECKED_EVERY], strict=True):
            fine = gain(point)
            if abs(rough - fine) > AGREEMENT * fine + 1e-15:
                raise GaintablesError(
                    f"the function gives {rough:.9g} with {digits} digits but {fine:.9g} with {2 * digits} "
                    f"at {place(point.real, point.imag)}: rewrite it so as not to cancel, or raise `digits`"
                )
    return gains
