import threading
from concurrent.futures import ThreadPoolExecutor

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mpmath import exp, sqrt
from scipy import special

import gaintables as gt
from gaintables.table.formula import ArrayFormula
from tests import references

NARROW = {"xi_db": (-9, 6), "gamma_db": (-6, 9)}


def narrow_snrs():
    return 10 ** (np.random.default_rng(0).uniform(*np.transpose([*NARROW.values()]), (50_000, 2)).T / 10)


@settings(max_examples=8)
@given(st.sampled_from([0.05, 0.5, 3.0]), st.floats(-60, 30), st.floats(-60, 40), st.floats(-2.7, 0))
def test_any_range_is_covered_to_any_tolerance(nu, xi_low, gamma_low, exponent):
    ranges, tolerance = np.add.outer([xi_low, gamma_low], [0, 20]), 10**exponent
    table = gt.build("sg-lsa", nu=nu, xi_db=ranges[0], gamma_db=ranges[1], tolerance_db=tolerance)
    xi, gamma = 10 ** (np.random.default_rng(0).uniform(*ranges.T, (20_000, 2)).T / 10)
    assert references.errors_db(table(xi, gamma), gt.exact("sg-lsa", xi, gamma, nu=nu)).max() <= tolerance


@settings(max_examples=8)
@given(
    name=st.sampled_from(["l-lsa", "l-stsa", "cg-mmse", "om-lsa", "chi-mmse"]),
    xi_low=st.floats(-45, -10),
    gamma_below=st.floats(0, 20),
    width=st.floats(3, 20),
    tolerance=st.floats(0.3, 6),
)
@example("l-stsa", -59, 13, 24, 4.45)
def test_a_loose_tolerance_is_met_across_a_ridge(name, xi_low, gamma_below, width, tolerance):
    xi_db, gamma_db = np.add.outer([xi_low, -xi_low - gamma_below], [0, width])
    table = gt.build(name, xi_db=xi_db, gamma_db=gamma_db, tolerance_db=tolerance)
    rng = np.random.default_rng(0)
    xi = np.float32(10 ** (rng.uniform(*xi_db, 20_000) / 10))
    gamma = references.RIDGES.get(name, 1) / xi * 10 ** (rng.uniform(-1, 1, len(xi)) ** 5)
    gamma = np.float32(gamma.clip(*10 ** (gamma_db / 10)))
    assert references.errors_db(table(xi, gamma), gt.exact(name, xi, gamma)).max() <= tolerance


@pytest.mark.parametrize(
    ("name", "tolerance"), [("l-lsa", 0.5), ("l-lsa", 1), ("l-lsa", (0.05, 3)), ("cg-mmse", 1)]
)
def test_a_loose_tolerance_is_met_over_the_default_range(name, tolerance):
    snrs = np.float32(references.spread(40_000, references.RIDGES[name]))
    errors = references.errors_db(gt.build(name, tolerance_db=tolerance)(*snrs), gt.exact(name, *snrs))
    assert errors.max() <= np.max(tolerance)


def test_a_gain_that_fades_past_silence_is_built():
    table = gt.build("sg-lsa", nu=0.001, xi_db=(-53, -49), gamma_db=(35, 48), tolerance_db=0.92)
    xi, gamma = np.geomspace(10**-5.3, 10**-4.9, 500)[:, None], np.geomspace(10**3.65, 10**3.9, 500)
    assert table.gains.min() < 1e-20
    assert references.errors_db(table(xi, gamma), gt.exact("sg-lsa", xi, gamma, nu=0.001)).max() <= 0.92


def test_one_tolerance_holds_on_the_ridge_too():
    table = gt.build("l-stsa", xi_db=(-42, -36), gamma_db=(39, 48), tolerance_db=0.02)
    xi = 2 ** np.random.default_rng(0).uniform(-14, -12, 100_000)
    gamma = 2 / xi * np.linspace(0.95, 1.25, len(xi))
    assert references.errors_db(table(xi, gamma), gt.exact("l-stsa", xi, gamma)).max() <= 0.02


@pytest.mark.parametrize(("name", "floor"), references.BINARY_CASES[1:])
def test_binary_tables_of_any_estimator_and_floor_match_the_reference(name, floor):
    xi, lower, upper, single = references.thresholds(name, floor)
    bg1, bg2 = (gt.build(kind, estimator=name, floor=floor) for kind in ("bg1", "bg2"))
    np.testing.assert_allclose([*bg2.thresholds(xi), bg1.thresholds(xi)], [lower, upper, single], rtol=3e-5)
    assert bg1.continuous is gt.load(name)
    assert max(bg1.notes["worst_error_db"], bg2.notes["worst_error_db"]) <= 0.02
    gamma = np.logspace(-4, 5, 61)[:, None]
    np.testing.assert_array_equal(bg1(xi, gamma), np.where(gamma >= single, 1, np.float32(floor)))
    passes = (gamma < lower) | (gamma >= upper)
    np.testing.assert_array_equal(bg2(xi, gamma), np.where(passes, 1, np.float32(floor)))


def test_a_diverging_threshold_is_located(small_binary):
    """With ν = 0.4 and a floor of 0.1 the gain's limit ξ/(ν + ξ) reaches 0.55 here."""
    pole = 0.4 * 0.55 / 0.45
    assert small_binary.thresholds(pole * 0.9999)[1] == np.inf
    assert 1000 < small_binary.thresholds(pole * 1.0001)[1] < np.inf
    assert small_binary.continuous(1, 1) == pytest.approx(gt.exact("chi-mmse", 1, 1, nu=0.4))


def test_a_users_function_becomes_a_methods_table(tmp_path):
    def my_lsa(xi, gamma, scale):
        q = xi / (1 + xi)
        return scale * q * exp(mp.e1(q * gamma) / 2)

    gt.build(my_lsa, scale=0.5, tolerance_db=0.05, **NARROW).save(tmp_path / "mine.h5")
    table, snrs = gt.load(tmp_path / "mine.h5"), narrow_snrs()
    worst = references.errors_db(table(*snrs), 0.5 * gt.exact("em-lsa", *snrs)).max()
    assert worst <= table.notes["worst_error_db"] + 1e-5 <= 0.05
    assert (table.name, table.domain) == ("my_lsa", "dft")
    noise = np.random.default_rng(0).standard_normal(8000)
    assert 0 < gt.enhance(noise, 8000, table).std() < 0.3


def test_a_vectorised_function_may_overwrite_its_arguments():
    snrs = np.full((2, 5), 4.0)
    assert (ArrayFormula(lambda xi, gamma: np.sqrt(xi, out=gamma))(*snrs) == 2).all()
    assert (snrs == 4).all()


def test_a_vectorised_function_is_tabulated_and_the_file_says_so(tmp_path):
    def floored_lsa(xi, gamma, floor):
        wiener = xi / (1 + xi)
        return np.maximum(wiener * np.exp(special.exp1(wiener * gamma) / 2), floor)

    gt.build(floored_lsa, vectorized=True, floor=0.3, **NARROW).save(tmp_path / "mine.h5")
    table, snrs = gt.load(tmp_path / "mine.h5"), narrow_snrs()
    assert references.errors_db(table(*snrs), np.maximum(gt.exact("em-lsa", *snrs), 0.3)).max() <= 0.01
    assert "not mpmath" in table.notes["arithmetic"]
    assert "digits" not in table.notes
    with pytest.raises(gt.GaintablesError, match="pass vectorized=True"):
        gt.build(floored_lsa, floor=0.3, **NARROW)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda xi, gamma: exp(xi), r"fails on arrays \(TypeError.*leave `vectorized` out"),
        (lambda xi, gamma: xi.mean(), "one gain for each pair"),
        (lambda xi, gamma: np.sqrt(3 - xi), r"gives nan at xi = [456]\.\d\d dB"),
        (lambda xi, gamma: 1 / abs(gamma - 1), r"gives inf at .*gamma = 0\.00 dB"),
        (lambda xi, gamma: 1 - 1 / gamma, "not negative"),
        (lambda xi, gamma: xi + 1j, "must be real"),
        (lambda xi, gamma: np.where(gamma > 3, 1, 0.1), r"cannot be met near .*gamma = 4\.77 dB"),
    ],
)
def test_a_bad_vectorised_function_is_refused(function, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.build(function, vectorized=True, **NARROW)


def test_a_kink_is_patched_to_the_tolerance():
    with ThreadPoolExecutor(2) as pool:
        table = gt.build(lambda xi, gamma: sqrt(max(1 - 1 / gamma, 0.01)), executor=pool, **NARROW)
    gamma = np.linspace(0.9, 1.2, 100_001)
    assert references.errors_db(table(1, gamma), np.sqrt(np.maximum(1 - 1 / gamma, 0.01))).max() <= 0.01


def cancelling(xi, gamma):
    return (exp(12 / xi) + 1) - exp(12 / xi)


def test_digits_reach_functions_that_were_imported_by_name():
    context = mp.mp
    table = gt.build(lambda xi, gamma: cancelling(xi, gamma) * (context.dps >= 80), digits=80, **NARROW)
    assert (table.gains == 1).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda xi, gamma: abs(1 / (gamma - 1)), r"fails at .*gamma = 0\.00 dB \(ZeroDivisionError"),
        (lambda xi, gamma: None, "fails at xi = "),
        (lambda xi, gamma: mp.nan if xi > 3 else 1, r"gives nan at xi = [456]\.\d\d dB"),
        (lambda xi, gamma: mp.inf, "real, finite"),
        (lambda xi, gamma: 1 - 1 / gamma, "not negative"),
        (lambda xi, gamma: sqrt(1 - 1 / gamma), "must be real"),
        (cancelling, "with 30 digits but 1 with 60 at xi = -9"),
        (lambda xi, gamma: 1 if gamma > 3 else 0.1, r"cannot be met near .*gamma = 4\.77 dB"),
        (lambda xi, gamma: 2 + mp.sin(3000 * xi * gamma), "cannot be met within the limit"),
        (lambda xi, gamma, lock=threading.Lock(): 1, "cannot be sent"),  # noqa: B008
    ],
)
def test_a_bad_function_is_refused_with_the_place(function, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.build(function, **NARROW)


@pytest.mark.parametrize(
    ("gain", "options", "message"),
    [
        ("n-lsa", {"xi_db": (10, -10)}, r"xi_db must be \(low, high\)"),
        ("n-lsa", {"gamma_db": (-1e9, 1e9)}, "within ±192 dB"),
        ("n-lsa", {"xi_db": "wide"}, "xi_db must be"),
        ("n-lsa", {"tolerance_db": 0}, "tolerance_db must be"),
        ("n-lsa", {"tolerance_db": np.nan}, "tolerance_db must be"),
        ("n-lsa", {"tolerance_db": 1e-4}, "limit of 4,194,304 cells"),
        ("n-lsa", {"domain": "dft"}, "derived for the DCT"),
        ("n-lsa", {"floor": 0.1}, "no parameter 'floor'"),
        (min, {"domain": "mdct"}, "'dft' or 'dct'"),
        (min, {"digits": 3}, "digits must be"),
        (None, {}, "no estimator None"),
    ],
)
def test_bad_options_are_refused(gain, options, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.build(gain, **options)
