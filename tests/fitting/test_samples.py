"""Gains from simulated draws, as in Jensen & Hendriks' Fig. 2."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import gaintables as gt

XIS = 10 ** (np.array([[-10], [0], [10]]) / 10)


def fitted_to_draws(nu):
    """Speech and noise have chi magnitudes of shape ν, which is Gaussian at 1, and the noise has power 1."""
    rng, shape = np.random.default_rng(0), (3, 400_000)
    speech, noise = np.sqrt(rng.gamma(nu, XIS / nu, shape)), np.sqrt(rng.gamma(nu, 1 / nu, shape))
    noisy = np.abs(speech + noise * np.exp(2j * np.pi * rng.random(shape)))
    return gt.fit_gain(XIS, noisy**2, speech / noisy)


def test_it_recovers_the_gaussian_gain(tmp_path):
    fitted_to_draws(nu=1).save(tmp_path / "fitted.h5")
    gamma = (1 + XIS) * np.geomspace(0.05, 4, 30)
    v = XIS / (1 + XIS) * gamma
    analytic = np.sqrt(np.pi * v) / (2 * gamma) * ((1 + v) * special.i0e(v / 2) + v * special.i1e(v / 2))
    np.testing.assert_allclose(gt.load(tmp_path / "fitted.h5")(XIS, gamma), analytic, rtol=0.03)


def sparse_gain(xi, gamma, nu):
    """E[A | Y] / |Y| by quadrature, in elliptic coordinates about the two poles: no speech and no noise."""

    def density(magnitude, power):  # of a complex coefficient
        return stats.gamma.pdf(magnitude**2, nu, scale=power / nu)

    # Fifth powers crowd the points at the poles.
    s = (np.arange(400) + 0.5) / 400
    radial, angle = 6 * s[:, None] ** 5, np.pi * special.betainc(5, 5, s)
    area = s[:, None] ** 4 * (s * (1 - s)) ** 4
    speech, noise = (
        np.sqrt(gamma) * (np.sinh(radial / 2) ** 2 + half(angle / 2) ** 2) for half in (np.sin, np.cos)
    )
    weight = density(speech, xi) * density(noise, 1) * speech * noise * area
    return integrate.trapezoid((weight * speech).sum(0)) / integrate.trapezoid(weight.sum(0)) / np.sqrt(gamma)


def test_for_sparse_noise_it_finds_the_true_gain_which_is_far_from_binary():
    table, gamma = fitted_to_draws(nu=0.2), np.array([0.1, 0.3, 1, 3])
    truth = np.vectorize(sparse_gain)(XIS, gamma, 0.2)
    np.testing.assert_allclose(table(XIS, gamma), truth, rtol=0.05)
    assert 0.5 < table(1, gamma).min() < table(1, gamma).max() < 0.9


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (([], [], []), "at least one"),
        ((1, [1, -3], 1), "linear"),
        ((1, 1, np.nan), "finite"),
        (([1, 2], [1, 2, 3], 1), "broadcast"),
        ((1, 1, 1j), "real"),
    ],
)
def test_bad_samples_are_refused(samples, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.fit_gain(*samples)
