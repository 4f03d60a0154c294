"""Everyday sound under the fitted methods. These signals are made otherwise than those of the fitting."""

import numpy as np
import pytest
import soundfile
from pystoi import stoi
from scipy import signal

import gaintables as gt
from bench import corpus
from tests.signals import FITTED, RATE, coloured, hiss, level_db, speech

pytestmark = pytest.mark.parametrize("method", FITTED)
FULL = 48_000
# What docs/promises.md lists as not yet met. A model that meets one must be taken off this list.
SHORTFALLS = {
    "test_a_real_typewriter_is_turned_down[default]",
    "test_a_real_typewriter_is_turned_down[light]",
    "test_a_first_word_keeps_its_opening_fricative[50-low-latency]",
    "test_a_buzz_that_starts_is_soon_turned_down[100-16000-0.1-low-latency]",
    "test_a_buzz_that_starts_is_soon_turned_down[120-44100-0-low-latency]",
    "test_a_buzz_that_starts_is_soon_turned_down[240-8000-0-low-latency]",
}


@pytest.fixture(autouse=True)
def expect_shortfalls(request):
    if request.node.name in SHORTFALLS:
        request.applymarker(pytest.mark.xfail(reason="a documented shortfall of this model", strict=True))


def change_db(method, audio, rate=RATE, part=np.s_[:], reference=None, **options):
    output = gt.enhance(np.float32(audio), rate, method, **options)
    return level_db(output[part]) - level_db((audio if reference is None else reference)[part])


def filtered(audio, rate, hertz, kind):
    return signal.sosfiltfilt(signal.butter(12, hertz, kind, fs=rate, output="sos"), audio)


def fullband_speech(shared):
    for path in corpus.files(shared / "audio", "fullband/speech_*")[::2]:
        audio, rate = soundfile.read(path)
        yield signal.resample_poly(audio, FULL, rate)


@pytest.mark.parametrize("rate", [RATE, FULL])
@pytest.mark.parametrize(("decay", "top"), [(0.002, 7000), (0.008, 5000), (0.02, 3000), (0.03, 600)])
def test_clicks_and_knocks_are_turned_down(method, rate, decay, top):
    rng, audio = np.random.default_rng(0), coloured(6, 0.5, rate) * 0.03
    time = np.arange(rate // 5) / rate
    for start in np.cumsum(rng.uniform(0.08, 0.35, 16)):
        burst = signal.lfilter(*signal.butter(2, top, fs=rate), rng.standard_normal(len(time)))
        audio[int(start * rate) :][: len(time)] += burst * np.exp(-time / decay) * rng.uniform(0.1, 0.3)
    assert change_db(method, audio, rate) < -15


def test_a_real_typewriter_is_turned_down(method, shared):
    audio, rate = soundfile.read(shared / "audio/score/transient/typewriter.flac")
    assert change_db(method, audio, rate) < -15


@pytest.mark.parametrize("level", [0.001, 0.02])
@pytest.mark.parametrize("hertz", [None, 12_500, 15_734, 19_000], ids=lambda hertz: str(hertz or "hiss"))
def test_noise_above_12_khz_stays_down_while_someone_talks(method, hertz, level):
    voice = speech(FULL)
    time = np.arange(len(voice)) / FULL
    noise = (
        np.sin(2 * np.pi * hertz * time)
        if hertz
        else filtered(hiss(9, FULL, 1)[: len(time)], FULL, 12_000, "high")
    )
    noisy = voice + level * noise + hiss(9, FULL, 1e-4, seed=1)[: len(time)]
    before, after = (
        filtered(x, FULL, 11_500, "high")[FULL // 2 : -999] for x in (noisy, gt.enhance(noisy, FULL, method))
    )
    assert level_db(after) < level_db(before) - 20


def test_clean_speech_keeps_its_treble(method, shared):
    for voice in fullband_speech(shared):
        before, after = (filtered(x, FULL, 9000, "high") for x in (voice, gt.enhance(voice, FULL, method)))
        assert abs(level_db(after) - level_db(before)) < 1.5


@pytest.mark.parametrize("snr_db", [25, 40])
def test_real_singing_is_kept_from_its_first_note(method, shared, snr_db):
    song, rate = soundfile.read(shared / "audio/score/singing/female.flac")
    song = song[np.argmax(abs(song) > 0.1 * abs(song).max()) :]
    noise = hiss(9, rate, song.std() * 10 ** (-snr_db / 20))[: len(song)]
    assert abs(change_db(method, song + noise, rate, reference=song)) < 1


@pytest.mark.parametrize("lead_in", [0, 2])
@pytest.mark.parametrize(("vibrato", "jitter"), [(0.02, 0), (0, 0.008)])
@pytest.mark.parametrize(
    ("pitch", "formants"), [(110, (700, 1200)), (220, (300, 2300)), (420, (450, 800)), (700, (800, 1200))]
)
def test_a_held_vowel_is_kept_to_its_end(method, pitch, formants, vibrato, jitter, lead_in):
    time = np.arange(6 * RATE) / RATE
    wander = np.interp(time, np.arange(301) / 50, np.random.default_rng(pitch).standard_normal(301))
    phase = (
        2 * np.pi * np.cumsum(pitch * (1 + vibrato * np.sin(2 * np.pi * 5.5 * time) + jitter * wander)) / RATE
    )
    vowel = sum(np.sin(k * phase) / k for k in range(1, 7000 // pitch))
    for hertz in *formants, 2800:
        vowel = signal.lfilter([1], np.poly(0.98 * np.exp(np.array([2j, -2j]) * np.pi * hertz / RATE)), vowel)
    vowel = np.pad(0.1 * vowel / vowel.std() * np.minimum(time / 0.03, 1), (lead_in * RATE, 0))
    output = gt.enhance(vowel + 0.2 * coloured(6 + lead_in, 0.5), RATE, method)
    for wanted, got in zip(*(x[lead_in * RATE :].reshape(6, -1) for x in (vowel, output)), strict=True):
        assert abs(level_db(got) - level_db(wanted)) < 3


@pytest.mark.parametrize("snr_db", [40, 50])
def test_a_first_word_keeps_its_opening_fricative(method, shared, snr_db):
    changes = []
    for path in corpus.SCORING_SPEECH(shared / "audio")[::3]:
        voice = soundfile.read(path)[0]
        treble, whole = (
            np.square(x[: (len(voice) - 1) // 160 * 160]).reshape(-1, 160).mean(1)
            for x in (np.diff(voice), voice)
        )
        hissing = (treble > whole) & (whole > 0.01 * voice.var())
        for start in np.flatnonzero(np.convolve(hissing, [1] * 8 + [-1], "valid") == 8)[:1]:
            word = voice[(start + 1) * 160 :][:RATE]
            word = np.pad(word * np.minimum(np.arange(len(word)) / 160, 1), (2 * RATE, 0))
            room = coloured(3, 0.5)[: len(word)] * 100 * voice.std() * 10 ** (-snr_db / 20)
            changes.append(
                change_db(method, word + room, part=np.s_[2 * RATE : 2 * RATE + 1280], reference=word)
            )
    assert len(changes) >= 10
    assert min(changes) > -3


@pytest.mark.parametrize("before", [0, 0.1])
@pytest.mark.parametrize(
    ("pitch", "rate"), [(50, RATE), (60, FULL), (100, RATE), (120, 44_100), (173, RATE), (240, 8000)]
)
def test_a_buzz_that_starts_is_soon_turned_down(method, pitch, rate, before):
    time = np.arange(5 * rate) / rate
    buzz = sum(np.sin(2 * np.pi * k * pitch * time + k * k * before) / k for k in range(1, 3800 // pitch))
    audio = 0.05 * buzz * np.where(time < 2, before, 1) + 0.1 * coloured(5, 0.5, rate)
    assert change_db(method, audio, rate, np.s_[4 * rate :]) < -15


def test_speech_in_a_room_is_kept(method, shared):
    tail = hiss(1, level=1) * 1e-3 ** (np.arange(RATE) / RATE / 0.8)
    response = np.concatenate([[1], np.zeros(40), tail / np.linalg.norm(tail)])
    scores = []
    for path in corpus.SCORING_SPEECH(shared / "audio")[::12]:
        heard = signal.fftconvolve(soundfile.read(path)[0], response)
        scores.append(stoi(heard, gt.enhance(heard, RATE, method), RATE))
    assert min(scores) >= 0.98


@pytest.mark.parametrize("rate", [8000, RATE, FULL])
@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_steady_noise_is_turned_down_from_the_first_sample(method, slope, rate):
    assert change_db(method, coloured(1, slope, rate), rate, np.s_[: rate // 4]) < -10


@pytest.mark.parametrize("rate", [RATE, FULL])
@pytest.mark.parametrize("limit_db", [3, 12, 30, 40, 50, 60])
def test_the_limit_on_attenuation_works_over_its_range(method, limit_db, rate):
    change = change_db(method, hiss(3, rate), rate, np.s_[2 * rate :], max_attenuation_db=limit_db)
    assert change == pytest.approx(-limit_db, abs=2)
