import numpy as np
import pytest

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


def draw(name, xi, rng, count=400_000):
    """Clean magnitudes and γ from the estimator's own model."""
    noise = rng.standard_normal(count)
    if name == "n-stsa":
        clean = rng.normal(0, np.sqrt(xi), count)
    elif name == "l-stsa":
        clean = rng.laplace(0, np.sqrt(xi / 2), count)
    else:
        clean = rng.gamma(1.5, np.sqrt(xi / (1.5 * 2.5)), count)
        noise = (noise + 1j * rng.standard_normal(count)) / np.sqrt(2)
    return np.abs(clean), np.abs(clean + noise) ** 2


@pytest.mark.parametrize(("name", "parameters"), [("n-stsa", {}), ("l-stsa", {}), ("cg-mmse", {"nu": 1.5})])
def test_bg1_has_the_least_error_of_any_threshold_on_both_sides_of_its_jump(name, parameters):
    bg1, rng = find("bg1", estimator=name, floor=0.2, **parameters), np.random.default_rng(0)
    scan = np.logspace(-1, 1.5, 101)
    jump = scan[(bg1.thresholds(scan)[1] == 0).argmax()]
    for xi in jump * np.array([0.3, 0.8, 1.2, 4]):
        clean, gamma = draw(name, xi, rng)
        order = gamma.argsort()
        stopped, passed = ((clean - gain * np.sqrt(gamma))[order] ** 2 for gain in (0.2, 1))
        costs = passed.sum() + np.cumsum([0, *(stopped - passed)])
        ours = np.searchsorted(gamma[order], bg1.thresholds(np.array([xi]))[1, 0])
        assert costs[ours] <= 1.001 * costs.min()
