import numba
import numpy as np

from gaintables.runtime.elementary import exp2, log2, logistic
from gaintables.runtime.internals.lanes import WIDTH, load, store


def applied(function, values):
    @numba.njit
    def run(values):
        for k in range(0, len(values), WIDTH):
            store(values, k, function(load(values, k)))
        return values

    return run(values.copy())


def test_the_functions_meet_their_stated_errors():
    x = np.linspace(-100, 100, 8000, dtype=np.float32)
    powers = np.exp2(np.float64(x))
    np.testing.assert_allclose(applied(exp2, x), powers, rtol=4e-6)
    np.testing.assert_allclose(applied(log2, np.float32(powers)), x, atol=3e-5, rtol=0)
    np.testing.assert_allclose(applied(logistic, x), powers / (1 + powers), rtol=5e-6, atol=1e-12)
