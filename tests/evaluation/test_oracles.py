import numpy as np
import pytest

import gaintables as gt
from gaintables.evaluation.catalogue import MEASURES
from gaintables.evaluation.measures import si_sdr
from gaintables.evaluation.oracles import Oracle
from gaintables.evaluation.systems import labelled_systems
from gaintables.evaluation.trials import Recording


def run(name, recording):
    return labelled_systems(name)[name](recording)


def score(name, measure, recording):
    return MEASURES[measure].score(recording, run(name, recording))


@pytest.mark.parametrize("method", ["n-poe", "beta-pc", "bg2"])
def test_an_oracle_that_is_told_nothing_is_the_real_time_loop(recording, method):
    assert si_sdr(gt.enhance(recording.noisy, recording.rate, method), Oracle(method)(recording).audio) > 45


@pytest.mark.parametrize(("oracle", "blind"), [("n-poe-o", "n-lsa"), ("l-poe-o", "l-lsa")])
def test_oracle_polarity_is_the_blind_magnitude_with_the_clean_sign(recording, oracle, blind):
    clean, estimate = run(oracle, recording).dct_coefficients()
    _, plain = run(blind, recording).dct_coefficients()
    expected = np.where(clean == 0, plain, np.abs(plain) * np.sign(clean))
    np.testing.assert_allclose(estimate, expected, rtol=1e-6)
    assert score(oracle, "polarity", recording) == pytest.approx(100, abs=0.01)


def test_oracle_noise_follows_equations_50_and_51(recording):
    stages = gt.Stages("n-lsa", recording.rate)
    clean, noisy = (stages.analyse(signal).astype(float) for signal in recording[:2])
    expected, previous = np.empty_like(noisy), 1.0
    for frame, gamma in enumerate(noisy**2 / np.maximum((noisy - clean) ** 2, 1e-30)):
        xi = np.maximum(0.98 * previous + 0.02 * np.maximum(gamma - 1, 0), 10**-2.5)
        gain = gt.load("n-lsa")(xi, gamma)
        previous = np.maximum(gain, 0.1) ** 2 * gamma
        expected[frame] = np.maximum(gain, 0.1) * noisy[frame]
    _, estimate = run("n-lsa+oracle-noise", recording).dct_coefficients()
    assert si_sdr(expected[40:].ravel(), estimate[40:].ravel()) > 40


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("cg-mmse-var", lambda xi, gamma: gt.load("cg-mmse")(xi, gamma)),
        ("bg-var", lambda xi, gamma: xi > 1),
        ("bg1-var", lambda xi, gamma: gt.load("bg1")(xi, gamma)),
        ("bg2-var", lambda xi, gamma: gt.load("bg2")(xi, gamma)),
    ],
)
def test_true_variance_systems_against_a_plain_loop(recording, name, rule):
    stages = gt.Stages("cg-mmse", recording.rate)
    clean, noisy = (stages.analyse(signal) for signal in recording[:2])
    expected, smoothed, previous = np.empty_like(noisy), 0.0, 0.0
    for frame, (x, y) in enumerate(zip(clean, noisy, strict=True)):
        smoothed = 0.9 * smoothed + 0.1 * np.abs(y - x) ** 2
        noise = smoothed / (1 - 0.9 ** (frame + 1))
        gamma = np.abs(y) ** 2 / noise
        expected[frame] = rule(0.98 * previous + 0.02 * np.maximum(gamma - 1, 0), gamma) * y
        previous = np.abs(x) ** 2 / noise
    assert si_sdr(stages.synthesise(expected, len(recording.noisy)), run(name, recording).audio) > 60


def test_ideal_mask_separates_two_tones():
    low, high = np.sin(2 * np.pi * np.outer([500, 3000], np.arange(16000) / 16000)).astype(np.float32)
    out = run("ibm", Recording(low, low + 3 * high, 16000)).audio
    np.testing.assert_allclose(out[1000:-1000], low[1000:-1000], atol=0.02)


@pytest.mark.parametrize(
    "name", ["cg-mmse-var", "bg2-var", "ibm", "em-lsa+oracle-noise", "l-poe-o+oracle-noise"]
)
def test_without_noise_a_system_that_knows_it_returns_the_speech(recording, name):
    assert score(name, "si-sdr", recording._replace(noisy=recording.clean)) > 20


def test_oracle_polarity_is_refused_for_the_dft():
    with pytest.raises(gt.GaintablesError, match="needs a DCT method"):
        labelled_systems(Oracle("em-lsa", polarity=True))
