import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaintables.errors import GaintablesError
from gaintables.evaluation.mixing import mix, noise_excerpt
from gaintables.files.corpora import active_power

RATE = 8000


def db(power):
    return 10 * np.log10(power)


def bursts(on, off, repeats=3):
    gate = np.tile(np.r_[np.ones(round(on * RATE)), np.zeros(round(off * RATE))], repeats)
    return gate * np.sin(2 * np.pi * 440 / RATE * np.arange(len(gate)))


def p56_sample_by_sample(speech):
    """Method B as the standard lays it out: counters for thresholds 6 dB apart, then interpolation."""
    thresholds = 2.0 ** np.arange(-15, 1)
    pole, hangover = np.exp(-1 / (0.03 * RATE)), 0.2 * RATE
    active, since = np.zeros(16), np.full(16, np.inf)
    p = q = 0.0
    for sample in speech:
        p = pole * p + (1 - pole) * abs(sample)
        q = pole * q + (1 - pole) * p
        since = np.where(q >= thresholds, 0, since + 1)
        active += since <= hangover
    levels = db(speech @ speech / active[active > 0])
    excess = levels - db(thresholds[active > 0] ** 2)
    return np.interp(15.9, excess[::-1], levels[::-1])


def test_active_level_agrees_with_the_standards_procedure():
    speech = 0.3 * bursts(0.4, 0.7) * np.linspace(0.2, 1, 26400)
    assert db(active_power(speech, RATE)) == pytest.approx(p56_sample_by_sample(speech), abs=0.05)
    assert db(active_power(speech, RATE)) > db(np.mean(speech**2)) + 2


def test_a_steady_tone_is_active_throughout():
    assert db(active_power(bursts(3, 0), RATE)) == pytest.approx(db(0.5), abs=0.02)


@given(st.floats(-100, 90), st.integers(0, 5))
def test_active_level_follows_the_scale_and_ignores_added_silence(gain_db, seconds):
    speech = bursts(0.5, 0.5)
    changed = np.pad(speech * 10 ** (gain_db / 20), seconds * RATE)
    assert db(active_power(changed, RATE) / active_power(speech, RATE)) == pytest.approx(gain_db, abs=0.01)


@given(st.floats(-20, 40), st.sampled_from([0, 0.5]), st.integers(100, 50_000))
def test_mixture_has_the_snr_asked_for(snr_db, lead_in, noise_samples):
    speech, noise = bursts(0.3, 0.7), np.random.default_rng(0).normal(size=noise_samples)
    start = round(lead_in * RATE)
    for over, power in [("whole", np.mean(speech**2)), ("active", active_power(speech, RATE))]:
        clean, noisy = mix(
            speech, noise, RATE, snr_db, np.random.default_rng(1), snr_over=over, lead_in=lead_in
        )
        np.testing.assert_allclose(clean, np.r_[np.zeros(start), speech], atol=1e-7)
        assert db(power / np.mean((noisy - clean)[start:] ** 2)) == pytest.approx(snr_db, abs=0.01)


@given(st.integers(1, 50), st.integers(1, 50), st.integers(0, 99))
def test_noise_is_looped_only_when_too_short(length, samples, seed):
    steps = np.diff(noise_excerpt(np.arange(length), samples, np.random.default_rng(seed)))
    assert len(steps) == samples - 1
    assert set(steps) <= ({1} if length >= samples else {1, 1 - length})


@pytest.mark.parametrize(
    ("speech", "noise", "cause"),
    [
        (np.zeros(99), np.ones(99), "speech is silent"),
        ([1.0], [0.0], "noise is silent"),
        ([1.0], [], "empty"),
    ],
)
def test_silence_cannot_be_mixed(speech, noise, cause):
    with pytest.raises(GaintablesError, match=cause):
        mix(np.array(speech), np.array(noise), RATE, 0, np.random.default_rng(0))
