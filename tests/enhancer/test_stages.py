from dataclasses import replace

import numpy as np
import pytest

import gaintables as gt
from gaintables.methods import METHODS
from tests.signals import RATE, agreement_db, hiss, noisy_speech


@pytest.mark.parametrize("method", ["em-lsa", "beta-pc", "l-poe", "bg2"])
@pytest.mark.parametrize("offset", [0, 0.3])
@pytest.mark.parametrize("gap", [300, 2000])
def test_the_stages_in_order_are_the_frame_loop(method, offset, gap):
    audio = np.insert(noisy_speech(1) + np.float32(offset), 11_200, np.zeros(gap))
    stages = gt.Stages(method, RATE)
    spectra = stages.analyse(audio)
    xi, gamma, noise = stages.estimate(spectra)
    output = stages.synthesise(stages.apply(spectra, stages.look_up(xi, gamma), gamma, noise), len(audio))
    assert agreement_db(gt.enhance(audio, RATE, method), output) > 80


@pytest.mark.parametrize("name", ["default", "low-latency", "l-lsa"])
@pytest.mark.parametrize("length", [1, 50, 1001])
def test_synthesis_undoes_analysis(name, length):
    stages, audio = gt.Stages(replace(METHODS[name], offset_time=None), 11_025), hiss(1)[:length]
    np.testing.assert_allclose(stages.synthesise(stages.analyse(audio), length), audio, atol=1e-7)


def test_a_given_noise_power_replaces_the_tracker():
    stages = gt.Stages("n-lsa", RATE)
    spectra = stages.analyse(hiss(0.2))
    _, gamma, noise = stages.estimate(spectra, noise=0.5)
    assert (noise == 0.5).all()
    np.testing.assert_allclose(gamma, np.maximum(spectra**2 / 0.5, 1e-10), rtol=1e-5)


@pytest.mark.parametrize("psd", [-60.0, np.nan, np.inf, 0.1 + 0.1j])
def test_a_noise_psd_that_is_no_power_is_refused(psd):
    stages = gt.Stages("em-lsa", RATE)
    with pytest.raises(gt.GaintablesError, match="finite powers"):
        stages.estimate(stages.analyse(hiss(0.1)), noise=np.append(np.ones(256), psd))


def test_wrong_shapes_and_fitted_models_are_refused():
    with pytest.raises(gt.GaintablesError, match="257"):
        gt.Stages("em-lsa", RATE).synthesise(np.zeros((4, 512)), 100)
    with pytest.raises(gt.GaintablesError, match="fitted model"):
        gt.Stages("default", RATE).look_up(1, 1)


def test_a_part_of_the_spectra_is_a_plain_array():
    stages = gt.Stages("em-lsa", RATE)
    spectra = stages.analyse(hiss(0.5) + np.float32(0.3))
    part, plain = spectra[10:40], np.array(spectra[10:40])
    np.testing.assert_array_equal(stages.synthesise(part, 3000), stages.synthesise(plain, 3000))
    assert stages.estimate(part)[2][-1].mean() == pytest.approx(np.mean(np.abs(plain) ** 2), rel=0.3)
    assert isinstance(np.abs(spectra).sum(), np.floating)


@pytest.mark.parametrize("name", ["beta-pc", "n-poe"])
def test_a_change_of_phase_is_weakened_just_enough_to_meet_the_floor(name):
    stages = gt.Stages(replace(METHODS[name], max_attenuation_db=6), RATE)
    spectra = stages.analyse(hiss(0.2))
    changed = stages.apply(spectra, 0.55, 0.5, np.mean(np.abs(spectra) ** 2))
    in_phase = (changed * spectra.conj()).real.sum(axis=1) / (np.abs(spectra) ** 2).sum(axis=1)
    np.testing.assert_allclose(in_phase, 10 ** (-6 / 20), rtol=1e-4)
