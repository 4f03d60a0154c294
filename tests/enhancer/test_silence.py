"""Idle codes, constant stretches and dropouts."""

import numpy as np
import pytest

import gaintables as gt
from tests.signals import RATE, agreement_db, hiss, level_db, speech

methods = pytest.mark.parametrize("method", ["default", "low-latency", "em-lsa", "l-lsa", "cg-mmse"])


def removed_db(noise, method):
    return level_db(noise[2 * RATE :]) - level_db(gt.enhance(noise, RATE, method)[2 * RATE :])


@methods
@pytest.mark.parametrize("idle", [8 / 32768, -8 / 32768, 0.003])
def test_lost_packets_of_any_constant_are_like_lost_packets_of_zeros(method, idle):
    noise, lost = hiss(6), np.repeat(np.random.default_rng(0).random(100) < 0.15, 960)
    zeros, constant = (removed_db(np.where(lost, np.float32(x), noise), method) for x in (0, idle))
    assert constant > zeros - 1 > removed_db(noise, method) - 4


@methods
@pytest.mark.parametrize("value", [8 / 32768, 0.5])
def test_a_constant_stretch_is_turned_down_whole_and_teaches_nothing(method, value):
    noise = hiss(3)
    output = gt.enhance(np.insert(noise, 2 * RATE, np.full(RATE, value)), RATE, method, max_attenuation_db=20)
    np.testing.assert_allclose(output[2 * RATE + 2000 : 3 * RATE - 1000], value / 10, rtol=1e-5)
    usual = gt.enhance(noise, RATE, method, max_attenuation_db=20)
    assert level_db(output[-RATE // 2 :]) < level_db(usual[-RATE // 2 :]) + 1.5
    from_the_start = gt.enhance(np.full(999, value), RATE, method, max_attenuation_db=20)
    np.testing.assert_allclose(from_the_start[:200], value / 10, rtol=1e-5)


@pytest.mark.parametrize(
    ("method", "gap", "period"),
    [("default", 256, 512), ("low-latency", 80, 320), ("low-latency", 320, 640), ("em-lsa", 320, 640)],
)
def test_audio_that_drops_out_in_every_frame_is_still_enhanced(method, gap, period):
    clean = np.pad(speech(), (RATE, 0))
    noise, kept = hiss(len(clean) / RATE), np.arange(len(clean)) % period >= gap
    assert removed_db(noise * kept, method) > min(removed_db(noise, method) - 3, 15)
    clean, noisy = clean * kept, (clean + noise) * kept
    assert agreement_db(clean, gt.enhance(noisy, RATE, method)) > agreement_db(clean, noisy) + 2


def test_the_power_that_dropouts_took_is_made_up():
    stages, kept = gt.Stages("em-lsa", RATE), np.arange(3 * RATE) % 512 >= 256
    whole, holed = (stages.estimate(stages.analyse(x))[2][-100:].mean() for x in (hiss(3), hiss(3) * kept))
    assert 10 * np.log10(holed / whole) == pytest.approx(0, abs=1)


def test_gaps_far_apart_teach_nothing_however_many_there_are():
    stages, kept = gt.Stages("em-lsa", RATE), np.arange(3 * RATE) % 2048 < 1536
    noise_psd = stages.estimate(stages.analyse(hiss(3) * kept))[2]
    # Of every 16 frames, 11 is the last whole one, and 15 is silent: it shows the kept estimate, smoothed
    # towards zero by the one step that is then thrown away.
    np.testing.assert_allclose(noise_psd[15::16][1:-1] / noise_psd[11::16][1:-1], 0.806, atol=0.002)


def test_the_flat_tops_of_a_clipped_voice_are_not_silence():
    square = np.sign(np.sin(2 * np.pi * 70 * np.arange(RATE // 4) / RATE + 0.1))
    audio = np.concatenate([hiss(1, level=0.001), square])
    output = gt.enhance(audio, RATE, gt.Method("em-lsa", hop=0.002))
    assert agreement_db(square[500:-500], output[RATE + 500 : -500]) > 20
