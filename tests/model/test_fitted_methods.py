"""What the fitted methods promise beyond the other methods, on audio that was not fitted to."""

import numpy as np
import pytest
import soundfile
from pystoi import stoi

import gaintables as gt
from bench import corpus
from gaintables.evaluation.mixing import mix
from tests.signals import FITTED, RATE, coloured, hiss, level_db, needs_pesq, speech

each = pytest.mark.parametrize("method", FITTED)


def held_out_speech(shared):
    return [soundfile.read(path, dtype="float32")[0] for path in corpus.SCORING_SPEECH(shared / "audio")[::4]]


@each
@pytest.mark.parametrize("rate", [8000, 16_000, 48_000])
@pytest.mark.parametrize("slope", [0, 0.5, 1])
@pytest.mark.parametrize("levels", [(0.1, 0.1, 1), (10, 10, 1), (0, 0, 1), (0, 1, 1)], ids=str)
def test_suppression_recovers_from_a_step_or_fade(method, rate, slope, levels):
    noise = coloured(5, slope, rate)
    changing = np.float32(noise * np.interp(np.arange(len(noise)) / rate, [2, 2.999, 3], levels))
    soon = slice(int(4.25 * rate), int(4.5 * rate))
    usual, after = (
        level_db(x[soon]) - level_db(gt.enhance(x, rate, method)[soon]) for x in (noise, changing)
    )
    assert usual > 10
    assert after > usual - 3


@each
@pytest.mark.parametrize("slope", [0, 0.5, 1])
@pytest.mark.parametrize("seconds", [0.1, 0.7, 2])
@pytest.mark.parametrize("curve", [np.square, lambda ramp: 1e-4 ** (1 - ramp)], ids=["square", "decibels"])
def test_noise_that_rises_from_nothing_is_not_taken_for_speech(method, slope, seconds, curve):
    noise = coloured(seconds + 1.5, slope)
    rising = np.float32(noise * curve(np.minimum(np.arange(len(noise)) / RATE / seconds, 1)))
    usual, after = (level_db(gt.enhance(x, RATE, method)[-RATE // 4 :]) for x in (noise, rising))
    assert after < usual + 3


@each
@pytest.mark.parametrize("drop_db", [20, 40])
def test_speech_survives_a_drop_in_the_volume(method, drop_db):
    clean, scale = speech(), np.float32(10 ** (-drop_db / 20))
    noisy, soon = clean + hiss(len(clean) / RATE), slice(len(clean) + RATE // 2, len(clean) + 2 * RATE)
    usual, after = (gt.enhance(np.append(noisy, noisy * s), RATE, method)[soon] / s for s in (1, scale))
    assert level_db(after) > level_db(usual) - 1


def first_word_change_db(clean, method, snr_db):
    clean = clean[np.argmax(np.abs(clean) > 0.15 * np.abs(clean).max()) :]
    _, noisy = mix(clean, coloured(8, 0.5), RATE, snr_db, np.random.default_rng(0))
    word = slice(0, int(0.3 * RATE))
    return level_db(gt.enhance(noisy, RATE, method)[word]) - level_db(clean[word])


@each
@pytest.mark.parametrize("snr_db", [10, 60])
def test_the_first_word_is_kept(method, snr_db):
    assert abs(first_word_change_db(speech(), method, snr_db)) < 3


@each
def test_the_first_word_of_real_speakers_is_kept(shared, method):
    assert max(abs(first_word_change_db(clean, method, 10)) for clean in held_out_speech(shared)) < 3


def check_unharmed(clean):
    output = gt.enhance(clean, RATE)
    assert abs(level_db(output) - level_db(clean)) < 0.5
    assert stoi(clean, output, RATE) >= 0.98
    return output


def test_clean_speech_is_left_alone():
    check_unharmed(speech())


def test_clean_speech_of_real_speakers_is_left_alone(shared):
    pesq = pytest.importorskip("pesq").pesq
    assert min(pesq(RATE, clean, check_unharmed(clean)) for clean in held_out_speech(shared)) >= 4


@needs_pesq
def test_both_beat_the_best_classic_method_on_held_out_speakers_and_noises(shared):
    results = gt.evaluate(
        ["default", "low-latency", "n-lsa"],
        corpus.SCORING_SPEECH(shared / "audio"),
        noise=corpus.SCORING_NOISE(shared / "audio"),
        snrs=[5],
        utterances=1,
        lead_in=0.5,
        measures=["pesq", "stoi"],
    )
    pesq, intelligibility = (results.summary(measure).rows for measure in ("pesq", "stoi"))
    assert pesq["default"].mean > pesq["n-lsa"].mean + 0.15
    assert pesq["low-latency"].mean > pesq["n-lsa"].mean
    assert min(intelligibility[name].improvement for name in ("default", "low-latency")) > 0.01
