"""A user's mpmath function as a gain on arrays, evaluated on all cores."""

import io
import pickle
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

import cloudpickle
import mpmath as mp
import numpy as np

from gaintables.errors import GaintablesError, describe
from gaintables.estimators.expansion import PRECISION_LOCK
from gaintables.jobs import run_jobs
from gaintables.table.accuracy import place
from gaintables.table.continuous import MAX_GAIN

JOB_POINTS = 1024
RECHECKED_EVERY = 64
AGREEMENT = 2.0**-26  # a quarter of float32's rounding


class Formula:
    def __init__(self, function: Callable[[Any, Any], Any], digits: int, executor: Executor | None) -> None:
        pickled = io.BytesIO()
        try:
            _Pickler(pickled).dump(function)
        except (TypeError, pickle.PicklingError) as error:
            raise GaintablesError(
                f"the function cannot be sent to other processes ({error}): create that object inside it"
            ) from error
        self._job, self._executor = partial(_evaluate, pickled.getvalue(), digits), executor

    def __call__(self, xi: np.ndarray, gamma: np.ndarray) -> np.ndarray:
        pairs = xi + 1j * gamma
        if not pairs.size:
            return np.empty(pairs.shape)
        points, inverse = np.unique(pairs, return_inverse=True)  # neighbouring cells share their edges
        jobs = np.array_split(points, 1 + len(points) // JOB_POINTS)
        return np.concatenate(list(run_jobs(self._job, jobs, self._executor)))[inverse].reshape(pairs.shape)


class _Pickler(cloudpickle.Pickler):
    """Sends mpmath's own objects by name. A copy of one would keep a precision of its own."""

    names: ClassVar = {id(value): name for name, value in vars(mp).items() if not name.startswith("_")}

    def reducer_override(self, value: Any) -> Any:
        if value is mp:
            return import_module, ("mpmath",)
        if id(value) in self.names:
            return getattr, (mp, self.names[id(value)])
        return super().reducer_override(value)


def _evaluate(pickled: bytes, digits: int, points: np.ndarray) -> list[float]:
    function = pickle.loads(pickled)

    def gain(point: complex) -> float:
        try:
            value = mp.mpmathify(function(mp.mpf(point.real), mp.mpf(point.imag)))
        except Exception as error:
            cause = " ".join(describe(error).split()).rstrip(":")
            raise GaintablesError(
                f"the function fails at {place(point.real, point.imag)} ({cause}): "
                "fix it there, or narrow the range"
            ) from error
        if value.imag or not 0 <= value.real <= MAX_GAIN:
            raise GaintablesError(
                f"the function gives {mp.nstr(value)} at {place(point.real, point.imag)}: "
                "a gain must be real, finite and not negative"
            )
        return float(value.real)

    with PRECISION_LOCK, mp.workdps(digits):
        gains = [gain(point) for point in points.tolist()]
    with PRECISION_LOCK, mp.workdps(2 * digits):
        for point, rough in zip(points[::RECHECKED_EVERY].tolist(), gains[::RECHECKED_EVERY], strict=True):
            fine = gain(point)
            if abs(rough - fine) > AGREEMENT * fine + 1e-15:
                raise GaintablesError(
                    f"the function gives {rough:.9g} with {digits} digits but {fine:.9g} with {2 * digits} "
                    f"at {place(point.real, point.imag)}: rewrite it so as not to cancel, or raise `digits`"
                )
    return gains
