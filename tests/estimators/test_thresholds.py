import numpy as np
import pytest
from scipy import special, stats

import gaintables as gt
from gaintables.estimators.catalogue import find
from tests import references


@pytest.mark.parametrize(("name", "floor"), references.BINARY_CASES)
def test_thresholds_and_decisions_match_the_reference(name, floor):
    xi, lower, upper, single = references.thresholds(name, floor)
    bg1, bg2 = (find(kind, estimator=name, floor=floor) for kind in ("bg1", "bg2"))
    np.testing.assert_allclose(bg2.thresholds(xi), [lower, upper], rtol=1e-8)
    np.testing.assert_allclose(bg1.thresholds(xi)[1], single, rtol=1e-8)

    gamma = np.logspace(-4, 5, 61)[:, None]
    for kind, passes in ("bg1", gamma >= single), ("bg2", (gamma < lower) | (gamma >= upper)):
        gain = gt.exact(kind, xi, gamma, estimator=name, floor=floor)
        np.testing.assert_array_equal(gain, np.where(passes, 1, floor))


@pytest.mark.parametrize(
    ("name", "parameters"), [("cg-mmse", {}), ("l-stsa", {}), ("n-stsa", {}), ("chi-mmse", {"nu": 3})]
)
def test_bg2_rounds_its_continuous_gain_on_the_grid_and_far_beyond(name, parameters):
    rng = np.random.default_rng(0)
    xi, gamma = 10 ** (rng.uniform(-1, 1, (2, 8000)) ** 3 * [[7], [12]])
    rounded = np.where(gt.exact(name, xi, gamma, **parameters) > 0.65, 1, 0.3)
    np.testing.assert_array_equal(
        gt.exact("bg2", xi, gamma, estimator=name, floor=0.3, **parameters), rounded
    )
    assert gt.exact("bg2", xi[0], gamma[0], estimator=name, floor=0.3, **parameters) == rounded[0]


def costs_of_thresholds(name, xi, floor):
    """Values of γ, and the mean squared magnitude error with each as the threshold, by brute force."""
    clean, noisy = np.arange(0.005, 25, 0.01), np.arange(0.005, 25, 0.01)[:, None]
    if name == "cg-mmse":
        prior = stats.gamma.pdf(clean, 1.5, scale=np.sqrt(xi / (1.5 * 2.5)))
        likelihood = noisy * np.exp(-((noisy - clean) ** 2)) * special.i0e(2 * noisy * clean)
    else:
        prior = np.exp(-(clean**2) / (2 * xi) if name == "n-stsa" else -clean * np.sqrt(2 / xi))
        likelihood = np.exp(-((noisy - clean) ** 2) / 2) + np.exp(-((noisy + clean) ** 2) / 2)
    stopped, passed = (((clean - gain * noisy) ** 2 * likelihood) @ prior for gain in (floor, 1))
    return np.arange(0, 25, 0.01) ** 2, passed.sum() + np.cumsum([0, *(stopped - passed)[:-1]])


@pytest.mark.parametrize(("name", "parameters"), [("n-stsa", {}), ("l-stsa", {}), ("cg-mmse", {"nu": 1.5})])
def test_bg1_has_the_least_error_of_any_threshold_on_both_sides_of_its_jump(name, parameters):
    bg1 = find("bg1", estimator=name, floor=0.2, **parameters)
    scan = np.logspace(-1, 1.5, 401)
    jump = scan[(bg1.thresholds(scan)[1] == 0).argmax()]
    for xi in jump * np.array([0.3, 0.97, 1.02, 4]):
        gamma, costs = costs_of_thresholds(name, xi, floor=0.2)
        ours = np.abs(gamma - min(bg1.thresholds(np.array([xi]))[1, 0], gamma[-1])).argmin()
        assert costs[ours] <= (1 + 1e-5) * costs.min()
