import numba
import numpy as np
from numpy.polynomial.polynomial import polyval

from gaintables.runtime.elementary import exp2, log2, logistic
from gaintables.runtime.internals.lanes import WIDTH, load, store
from tools.fit_polynomials import POLYNOMIALS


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


def test_the_generator_gives_the_polynomials():
    f = np.linspace(-0.29, 0.41, 64, dtype=np.float32)
    np.testing.assert_allclose(applied(exp2, f), polyval(f, POLYNOMIALS["exp2"]), atol=3e-7, rtol=0)
    np.testing.assert_allclose(applied(log2, 1 + f), f * polyval(f, POLYNOMIALS["log2"]), atol=3e-7, rtol=0)
