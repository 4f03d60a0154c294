from concurrent.futures import ThreadPoolExecutor

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, io, special, stats

import gaintables as gt
from gaintables.estimators.catalogue import CONTINUOUS
from gaintables.estimators.expansion import expanded
from tests import references


@pytest.mark.parametrize("name", CONTINUOUS)
def test_exact_and_mpmath_match_the_reference(name):
    xi, gamma, gain = references.gains(name)
    np.testing.assert_allclose(gt.exact(name, xi, gamma), gain, rtol=1e-10)
    for k in (0, 21, -3):
        assert CONTINUOUS[name].by_mpmath(xi[k], gamma[k]) == pytest.approx(gain[k], rel=1e-12)


def posterior_mean(function, power, nu, xi, gamma):
    """E[function(A)] in unit complex noise, by SciPy's quadrature over log A."""
    rate, r = nu / xi if power == 2 else np.sqrt(nu * (nu + 1) / xi), np.sqrt(gamma)

    def log_weight(u):
        a = np.exp(u)
        return power * nu * u - rate * a**power - (a - r) ** 2 + np.log(special.i0e(2 * a * r))

    grid = np.linspace(-10, np.log(r + 30), 4000)
    peak = grid[log_weight(grid).argmax()]
    points = np.unique([-2000, -200, -50, *np.linspace(-10, grid[-1], 30), peak])

    def integral(factor):
        def integrand(u):
            return factor(u) * np.exp(log_weight(u) - log_weight(peak))

        return integrate.quad(integrand, *points[[0, -1]], points=points, epsabs=0, epsrel=1e-12, limit=500)[
            0
        ]

    return integral(function) / integral(lambda u: 1.0)


@pytest.mark.parametrize(("xi", "gamma"), [(1e-3, 0.01), (1e-3, 400), (0.1, 12), (3, 1.5), (2e3, 900)])
@pytest.mark.parametrize("nu", [0.05, 0.5, 2.5])
def test_other_parameters_match_the_defining_integrals(nu, xi, gamma):
    def moment(t, power=2):
        return posterior_mean(lambda u: np.exp(t * u), power, nu, xi, gamma)

    def amplitude(name, **parameters):
        return pytest.approx(gt.exact(name, xi, gamma, nu=nu, **parameters) * np.sqrt(gamma), rel=1e-10)

    geometric_mean = np.exp(posterior_mean(lambda u: u, 2, nu, xi, gamma))
    assert geometric_mean == amplitude("sg-lsa")
    assert geometric_mean == amplitude("beta-order", beta=0, p=0)
    assert moment(1) == amplitude("chi-mmse")
    assert moment(1, power=1) == amplitude("cg-mmse")
    assert (moment(1.45) / moment(-0.05)) ** (1 / 1.5) == amplitude("beta-order", beta=1.5, p=-0.05)


@pytest.mark.parametrize(("xi", "gamma"), [(1e-3, 0.01), (0.1, 12), (3, 0.5), (300, 6)])
@pytest.mark.parametrize(("q", "floor"), [(0, 0.5), (0.2, 0.05), (0.95, 1e-3)])
def test_om_lsa_is_the_mean_log_amplitude_over_both_hypotheses(q, floor, xi, gamma):
    """Without speech the amplitude is taken as floor·|Y|. Y is complex Gaussian either way."""
    weights = q * stats.expon.pdf(gamma), (1 - q) * stats.expon.pdf(gamma, scale=1 + xi)
    logs = np.log(floor * np.sqrt(gamma)), posterior_mean(lambda u: u, 2, 1, xi, gamma)
    gain = np.exp(np.average(logs, weights=weights)) / np.sqrt(gamma)
    assert gt.exact("om-lsa", xi, gamma, q=q, floor=floor) == pytest.approx(gain, rel=1e-10)


@given(st.floats(-90, 90), st.floats(-90, 90))
def test_em_lsa_matches_its_closed_form_far_beyond_the_grid(xi_db, gamma_db):
    xi, gamma = 10 ** (xi_db / 10), 10 ** (gamma_db / 10)
    q = xi / (1 + xi)
    assert gt.exact("em-lsa", xi, gamma) == pytest.approx(q * np.exp(special.exp1(q * gamma) / 2), rel=1e-10)


@pytest.mark.parametrize("name", [name for name in CONTINUOUS if name != "om-lsa"])
def test_gains_reach_their_limits_at_the_ends_of_the_range(name):
    assert gt.exact(name, 1e30, 1e30) == pytest.approx(1, rel=1e-10)
    small = np.array([1e-30, 1e-20])
    amplitudes = gt.exact(name, 1e-6, small) * np.sqrt(small)
    assert amplitudes[0] == pytest.approx(amplitudes[1], rel=1e-10)


def test_n_lsa_matches_the_authors_table(shared):
    table = io.loadmat(shared / "reference/shi2023/LSAGain_40.mat")
    ours = gt.exact("n-lsa", table["xi"].T, table["gamma_k"])
    np.testing.assert_allclose(ours, table["CLSA_n_gain"], rtol=1e-10)


def test_scalars_arrays_and_nothing_broadcast():
    assert isinstance(gt.exact("l-lsa", 1, 2), float)
    assert gt.exact("cg-mmse", [[1], [2]], np.float32([1, 2, 3])).shape == (2, 3)
    assert gt.exact("bg1", [], 1).shape == (0,)


def test_threads_expand_at_once_and_leave_mpmath_as_it_was():
    gammas, digits = np.logspace(-3, 5, 16), mp.mp.dps
    with ThreadPoolExecutor(8) as pool:
        gains = list(pool.map(lambda gamma: gt.exact("beta-order", 1, gamma, beta=2, p=0), gammas))
    np.testing.assert_allclose(gains, np.sqrt(0.25 + 0.5 / gammas), rtol=1e-10)
    assert mp.mp.dps == digits


def test_an_expansion_refuses_a_function_that_it_cannot_match():
    with pytest.raises(gt.GaintablesError, match=r"not smooth near 0\.3"):
        expanded(lambda x: mp.sign(x - 0.31))(np.array([0.5]))


@pytest.mark.parametrize(
    ("name", "xi", "parameters", "message"),
    [
        ("wiener", 1, {}, "choose from n-lsa"),
        ("n-lsa", -5, {}, "not dB"),
        ("n-lsa", np.nan, {}, "holds nan"),
        ("n-lsa", 1j, {}, "real numbers"),
        ("n-lsa", [1, 2, 3], {}, "broadcast"),
        ("n-lsa", 1, {"nu": 1}, "no parameter 'nu'"),
        ("sg-lsa", 1, {"nu": 0}, "nu must be"),
        ("sg-lsa", 1, {"nu": "1"}, "nu must be"),
        ("beta-order", 1, {"p": -2}, "diverge"),
        ("om-lsa", 1, {"q": 1}, "q must be"),
        ("om-lsa", 1, {"floor": -25}, "floor must be"),
        ("bg1", 1, {"estimator": "em-lsa"}, "magnitude-MMSE"),
        ("bg2", 1, {"floor": -20}, "linear gain"),
    ],
)
def test_bad_input_is_refused(name, xi, parameters, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.exact(name, xi, [1, 2], **parameters)
