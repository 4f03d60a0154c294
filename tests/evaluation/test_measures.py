import subprocess
import sys
from importlib import import_module

import numpy as np
import pystoi
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import stft
from scipy.signal.windows import chebwin

from gaintables.errors import GaintablesError
from gaintables.evaluation.measures import segmental_snr, si_sdr
from gaintables.evaluation.perceptual import pesq, stoi
from gaintables.evaluation.spectral import magnitude_distortion, phase_deviation, polarity_accuracy
from gaintables.files.corpora import resample
from tests.signals import needs_pesq

RATE = 16000
WHITE, OTHER = np.random.default_rng(0).normal(size=(2, 2 * RATE))


def test_importing_needs_no_extra_and_no_statistics():
    code = "import sys, gaintables.evaluation; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pesq", "pystoi", "matplotlib", "scipy.stats", "mpmath"} & set(modules.split())


@given(st.floats(-20, 60), st.floats(1e-4, 1e4), st.floats(-1, 1))
def test_si_sdr_is_the_ratio_to_an_orthogonal_error_at_any_scale(snr_db, scale, offset):
    phase = 2 * np.pi * np.arange(1000) / 100
    estimate = scale * (np.sin(phase) + 10 ** (-snr_db / 20) * np.cos(phase) + offset)
    assert si_sdr(np.sin(phase), estimate) == pytest.approx(snr_db, abs=1e-6)


def test_a_perfect_copy_has_finite_scores():
    assert si_sdr(WHITE, WHITE) == 150
    assert segmental_snr(WHITE, WHITE, RATE) == 35
    assert magnitude_distortion(WHITE, WHITE, RATE) == pytest.approx(-150)


@given(st.floats(-30, 60), st.sampled_from([8000, 11025, 48000]))
def test_segmental_snr_of_a_proportional_error(snr_db, rate):
    estimate = WHITE * (1 + 10 ** (-snr_db / 20))
    assert segmental_snr(WHITE, estimate, rate) == pytest.approx(np.clip(snr_db, -10, 35))


def test_segmental_snr_averages_decibels_and_skips_digital_silence():
    clean = np.r_[np.zeros(2 * RATE), WHITE, WHITE]
    error = np.r_[0.01 * OTHER, 0.1 * OTHER, OTHER]
    assert segmental_snr(clean, clean + error, RATE) == pytest.approx(10, abs=0.3)


def test_magnitude_distortion_sees_magnitudes_only():
    assert magnitude_distortion(WHITE, -0.9 * WHITE, RATE) == pytest.approx(-20)


def test_phase_deviation_of_known_phases():
    assert phase_deviation(WHITE, 0.5 * WHITE, WHITE + OTHER, RATE) == pytest.approx(0, abs=1e-12)
    assert phase_deviation(WHITE, -WHITE, WHITE, RATE) == pytest.approx(4)
    # The noisy phase, unrelated to the clean one: the mean of (cos u − 1)² over uniform u.
    assert phase_deviation(WHITE, OTHER, OTHER, RATE) == pytest.approx(1.5, abs=0.03)


@pytest.mark.filterwarnings("ignore:This window is not suitable")
def test_phase_deviation_against_scipys_transform(speech):
    clean = speech[RATE : 3 * RATE] + 1e-4 * WHITE[::-1]  # digital silence has no phase to compare
    signals = clean, clean + 0.003 * OTHER, clean + 0.01 * WHITE
    window = chebwin(512, 25)
    x, x_hat, y = np.angle(
        stft(signals, window=window, nperseg=512, noverlap=448, boundary=None, padded=False)[2]
    )
    expected = np.mean((np.cos(y - x) - np.cos(y - x_hat)) ** 2)
    assert phase_deviation(*signals, RATE) == pytest.approx(expected)


def test_polarity_accuracy_of_gaussians_at_0_db_is_three_quarters():
    clean, noise = np.pad([WHITE, OTHER], ((0, 0), (RATE, 0)))
    assert polarity_accuracy(clean, clean + noise, RATE) == pytest.approx(75, abs=0.7)
    assert polarity_accuracy(clean, clean, RATE) == 100
    assert polarity_accuracy(clean, -clean, RATE) == 0


@pytest.mark.parametrize(
    "measure",
    [segmental_snr, magnitude_distortion, polarity_accuracy, pytest.param(pesq, marks=needs_pesq), stoi],
)
@pytest.mark.parametrize(
    ("clean", "estimate", "cause"),
    [
        (WHITE, WHITE[1:], "equal length"),
        (np.c_[WHITE, OTHER], np.c_[WHITE, OTHER], "mono"),
        (0 * WHITE, WHITE, "silent"),
        (WHITE, WHITE * np.nan, "NaN"),
        (WHITE[:50], WHITE[:50], "shorter|at least"),
    ],
)
def test_what_cannot_be_scored_is_refused(measure, clean, estimate, cause):
    with pytest.raises(GaintablesError, match=cause):
        measure(clean, estimate, RATE)


@pytest.mark.parametrize(
    ("rate", "pesq_rate", "band"),
    [(8000, 8000, "nb"), (11025, 8000, "nb"), (16000, 16000, "wb"), (44100, 16000, "wb")],
)
@needs_pesq
def test_pesq_and_stoi_are_their_packages_at_any_rate(recording, rate, pesq_rate, band):
    signals = recording.clean, 0.9 * recording.clean + 0.1 * recording.noisy
    at_rate = [resample(signal, RATE, rate).astype(float) for signal in signals]
    expected = import_module("pesq").pesq(
        pesq_rate, *(resample(signal, RATE, pesq_rate) for signal in signals), band
    )
    assert pesq(*at_rate, rate) == pytest.approx(expected, abs=1e-4 if rate == pesq_rate else 0.1)
    assert stoi(*at_rate, rate) == pytest.approx(pystoi.stoi(*at_rate, rate), abs=1e-9)


@needs_pesq
def test_pesq_survives_more_utterances_than_its_code_can_hold():
    clean = np.tile(np.r_[WHITE[:2000], np.zeros(2000)], 70)  # the package alone crashes on these 35 s
    noisy = clean + 0.03 * np.resize(OTHER, len(clean))
    part = import_module("pesq").pesq(8000, clean[:80000], noisy[:80000], "nb")
    assert pesq(clean, noisy, 8000) == pytest.approx(part, abs=0.1)


@needs_pesq
def test_pesq_leaves_out_a_long_pause(speech):
    clean = np.pad(resample(speech, RATE, 8000), (0, 15 * 8000)) + 1e-5 * np.resize(WHITE, 20 * 8000)
    noisy = clean + 1e-3 * np.resize(OTHER, len(clean))
    assert pesq(clean, noisy, 8000) == pytest.approx(
        import_module("pesq").pesq(8000, clean[:80000], noisy[:80000], "nb")
    )


@needs_pesq
def test_pesq_reports_no_utterance_and_a_silent_estimate(speech):
    blip = np.pad(WHITE[:1000], RATE)
    with pytest.raises(GaintablesError, match="no utterance"):
        pesq(blip, blip, RATE)
    with pytest.raises(GaintablesError, match="silent"):
        pesq(speech, 0 * speech, RATE)


@pytest.mark.filterwarnings("ignore:Not enough STFT frames")
def test_stoi_refuses_exactly_where_its_package_makes_up_a_score():
    refusals = []
    for samples in range(3500, 4300, 64):
        clean = np.pad(WHITE[:samples], 5000)
        refusals.append(pystoi.stoi(clean, clean, 10000) == 1e-5)
        if refusals[-1]:
            with pytest.raises(GaintablesError, match="of speech"):
                stoi(clean, clean, 10000)
        else:
            assert stoi(clean, clean, 10000) == pytest.approx(1)
    assert set(refusals) == {True, False}
