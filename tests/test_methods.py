"""The papers' methods against independent truth, and methods as values."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import gaintables as gt
from gaintables.methods import METHODS, SHI_AS_RUN, as_method
from tests.plain_enhancer import SETTINGS, plain_enhance
from tests.signals import RATE, agreement_db, hiss, level_db, noisy_speech


@pytest.mark.parametrize("name", SETTINGS)
def test_it_agrees_with_a_plain_float64_enhancer(name):
    audio = noisy_speech(0.8)
    ours = gt.enhance(audio, RATE, replace(METHODS[name], offset_time=None, strict_floor=False))
    # A decision on its boundary may go either way.
    assert agreement_db(plain_enhance(audio, **SETTINGS[name]), ours) > (35 if METHODS[name].mask else 50)


@pytest.mark.parametrize(
    ("name", "least_db"), [("em-lsa", 40), ("n-lsa", 40), ("n-poe", 40), ("l-lsa", 35), ("l-poe", 35)]
)
def test_it_matches_the_audio_that_shi_et_al_published(shared, name, least_db):
    noisy, theirs = (soundfile.read(shared / f"reference/shi2023/{file}.wav")[0] for file in ("noisy", name))
    ours = gt.enhance(noisy, RATE, SHI_AS_RUN[name], noise=noisy[:1664])[1600 : len(theirs) - 1600]
    theirs = theirs[1600:-1600]  # their files are peak-normalised, and lack whole frames at the ends
    assert agreement_db(theirs, ours * (theirs @ ours) / (ours @ ours)) > least_db


def test_l_lsa_lifts_pesq_on_their_recording(shared):
    pesq = pytest.importorskip("pesq").pesq
    clean, noisy = (
        soundfile.read(shared / f"reference/shi2023/{file}.wav")[0] for file in ("clean", "noisy")
    )
    assert pesq(RATE, clean, noisy) < 1.2
    assert pesq(RATE, clean, gt.enhance(noisy, RATE, "l-lsa")) > 1.83


@pytest.mark.parametrize("name", ["l-lsa", "sg-lsa", "bg1", "default"])
def test_a_table_its_file_and_a_pickled_method_are_the_same_method(name, tmp_path):
    audio = noisy_speech(0.5)
    expected = gt.enhance(audio, RATE, name)
    gt.load(name).save(tmp_path / "table.h5")
    for method in gt.load(name), tmp_path / "table.h5", pickle.loads(pickle.dumps(as_method(gt.load(name)))):
        np.testing.assert_array_equal(gt.enhance(audio, RATE, method), expected)


@pytest.mark.parametrize("name", ["default", "low-latency", "l-lsa", "cg-mmse", "bg-dd"])
@pytest.mark.parametrize("limit", [3, 9])
def test_max_attenuation_sets_the_strength(name, limit):
    noise = hiss(3)
    removed = level_db(noise[-RATE:]) - level_db(
        gt.enhance(noise, RATE, name, max_attenuation_db=limit)[-RATE:]
    )
    assert limit - 1.5 < removed < limit + 0.1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"hop": 0.03}, "overlap"),
        ({"frame": 32}, "frame"),
        ({"noise_time": -1}, "noise_time"),
        ({"xi_time": np.nan}, "xi_time"),
        ({"max_attenuation_db": -20}, "max_attenuation_db"),
        ({"window": "kaiser"}, "window"),
        ({"polarity": True}, "DCT"),
        ({"table": "bg2"}, "mask"),
        ({"mask": "em-lsa"}, "binary"),
        ({"mask": ["c1"]}, "binary"),
        ({"table": "default", "hop": 0.008}, "fitted for"),
        ({"table": "default", "frame": 0.064}, "fitted for"),
        ({**vars(METHODS["default"]), "noise_time": 5}, "noise_time"),
    ],
)
def test_a_senseless_method_is_refused(settings, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.Enhancer(RATE, method=gt.Method(**{"table": "em-lsa", **settings}))


@pytest.mark.parametrize("name", ["default", "low-latency"])
def test_a_method_made_from_a_model_takes_the_models_settings(name):
    assert as_method(gt.Method(name)) == METHODS[name]
    assert as_method(gt.Method(name, max_attenuation_db=20)) == replace(METHODS[name], max_attenuation_db=20)


def test_an_unknown_name_lists_the_methods():
    with pytest.raises(gt.GaintablesError, match=r"default, light, low-latency.*l-lsa"):
        gt.enhance(hiss(0.1), RATE, "lsa")


def test_a_table_file_that_changes_is_read_again(tmp_path):
    audio, path = noisy_speech(0.5), tmp_path / "table.h5"
    for name in "em-lsa", "sg-lsa":
        gt.load(name).save(path)
        method = replace(METHODS[name], table=path)
        np.testing.assert_array_equal(gt.enhance(audio, RATE, method), gt.enhance(audio, RATE, name))


def test_a_fitted_method_takes_its_own_times_and_refuses_others():
    audio = hiss(0.5)
    stated = gt.Method("default", frame=0.032, hop=0.016)
    np.testing.assert_array_equal(gt.enhance(audio, RATE, stated), gt.enhance(audio, RATE))
    with pytest.raises(gt.GaintablesError, match="so frame cannot be set"):
        gt.enhance(audio, RATE, gt.Method("low-latency", frame=0.032))
