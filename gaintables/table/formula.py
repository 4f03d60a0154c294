"""A user's function as a checked gain on arrays: written with mpmath, or vectorised."""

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
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError, describe
from gaintables.estimators.expansion import PRECISION_LOCK
from gaintables.jobs import run_jobs
from gaintables.table.accuracy import place
from gaintables.table.continuous import MAX_GAIN

JOB_POINTS = 1024
RECHECKED_EVERY = 64
AGREEMENT = 2.0**-26  # a quarter of float32's rounding


class ArrayFormula:
    """A function of float64 arrays, evaluated in this process."""

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], ArrayLike]) -> None:
        self._function = function

    def __call__(self, xi: np.ndarray, gamma: np.ndarray) -> np.ndarray:
        xi, gamma = np.broadcast_arrays(xi, gamma)
        if not xi.size:
            return np.empty(xi.shape)
        try:
            with np.errstate(all="ignore"):  # the results are checked below
                values = self._function(xi.flatten(), gamma.flatten())  # copies, which it may overwrite
            gains = np.asarray(values, complex).reshape(xi.shape)
        except Exception as error:
            raise GaintablesError(
                f"the function fails on arrays ({_cause(error)}): it must give one gain for each pair of "
                "SNRs; for a function of single mpmath numbers, leave `vectorized` out"
            ) from error
        is_gain = (gains.imag == 0) & (gains.real >= 0) & (gains.real <= MAX_GAIN)
        if not is_gain.all():
            at = is_gain.argmin()
            raise _no_gain(f"{np.real_if_close(gains.flat[at]):.6g}", xi.flat[at], gamma.flat[at])
        return gains.real


class MpmathFormula:
    """A function of mpmath numbers, evaluated on all cores."""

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
            remedy = "fix it there, or narrow the range"
            if isinstance(error, TypeError | AttributeError):
                remedy = "if it is written with NumPy or SciPy, pass vectorized=True"
            raise GaintablesError(
                f"the function fails at {place(point.real, point.imag)} ({_cause(error)}): {remedy}"
            ) from error
        if value.imag or not 0 <= value.real <= MAX_GAIN:
            raise _no_gain(mp.nstr(value), point.real, point.imag)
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


def _cause(error: Exception) -> str:
    return " ".join(describe(error).split()).rstrip(":")


def _no_gain(value: str, xi: float, gamma: float) -> GaintablesError:
    return GaintablesError(
        f"the function gives {value} at {place(xi, gamma)}: a gain must be real, finite and not negative"
    )
