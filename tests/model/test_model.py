"""A model's graph, its file and the runtime's steps."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaintables as gt
from bench import corpus
from gaintables.fitting import recipe
from gaintables.fitting.recordings import digest_of
from gaintables.methods import METHODS, as_method
from gaintables.storage.opening import locate
from tests.plain_model import plain_results
from tests.signals import FITTED, RATE, agreement_db, hiss, noisy_speech, speech, stepped

DATA = Path(__file__).parents[1] / "data"
FRESH = recipe.starting_model(recipe.SMALL, 0.032, 0.016, None)


def with_node(model, name, /, **changes):
    return replace(model, nodes=tuple(replace(n, **changes) if n.name == name else n for n in model.nodes))


def fullband_spectra(model, frames):
    audio = speech(48_000)[20_000:] + hiss(9, 48_000, 0.003)[: len(speech(48_000)) - 20_000]
    return np.asarray(gt.Stages(model, 48_000).analyse(audio))[4 : 4 + frames, :-1]


def check_against_plain(model, path, frames):
    spectra = fullband_spectra(model, frames)
    for ours, plain in zip(stepped(model, spectra), plain_results(path, spectra), strict=True):
        np.testing.assert_allclose(ours, plain, rtol=0.01, atol=1e-4)


@pytest.mark.parametrize("name", FITTED)
def test_the_runtime_agrees_with_a_plain_float64_reading_of_the_file(name):
    check_against_plain(gt.load(name), locate(name), frames=60)


@settings(max_examples=5)
@given(counts=st.tuples(*[st.integers(1, 21)] * 3), bands=st.sampled_from([16, 48]))
def test_layers_of_any_size_agree_too(tmp_path_factory, counts, bands):
    features, state, summary = counts
    model = recipe.starting_model(
        recipe.Size(bands, 32, features, (state,), summary, 16), 0.024, 0.004, 0.008
    )
    model.save(path := tmp_path_factory.mktemp("model") / "model.h5")
    assert gt.load(path) == model
    check_against_plain(model, path, frames=5)


@pytest.mark.parametrize("name", FITTED)
def test_the_wide_band_runs_alone_and_gets_the_same_gains(name):
    model = gt.load(name)
    spectra, lower = fullband_spectra(model, 40), model.inputs["power"][1]
    assert len(model.graph_for(lower + 1)[0]) < len(model.nodes)
    np.testing.assert_array_equal(
        stepped(model, spectra[:, : lower + 1])[0][:, :lower], stepped(model, spectra)[0][:, :lower]
    )


def test_the_enhancer_applies_the_models_gains():
    method, noisy = replace(METHODS["default"], offset_time=None), noisy_speech(1)
    stages = gt.Stages(method, RATE)
    spectra = stages.analyse(noisy)
    spectra[1:] *= np.maximum(
        stepped(gt.load("default"), spectra[1:])[0], 10 ** (-method.max_attenuation_db / 20)
    )
    whole = slice(512, -512)
    assert agreement_db(stages.synthesise(spectra, RATE)[whole], gt.enhance(noisy, RATE, method)[whole]) > 80


@pytest.mark.parametrize("name", FITTED)
def test_a_shipped_method_is_its_models_own(name):
    assert replace(as_method(gt.load(name)), table=name) == METHODS[name]


@pytest.mark.parametrize("name", FITTED)
def test_the_shipped_models_were_fitted_to_the_fitting_split_alone(shared, name):
    audio, notes = shared / "audio", gt.load(name).notes
    held_out = {*corpus.SCORING_SPEECH(audio), *corpus.SCORING_NOISE(audio)}
    for kind, paths in corpus.MODEL_DATA(audio).items():
        assert notes[f"{kind}_sha256"] == digest_of(paths)
        assert not held_out & set(paths)
    assert "started_from" not in notes


@pytest.mark.parametrize("rate", [8000, 16_000, 48_000])
def test_a_format_1_model_sounds_as_it_did_in_its_release_and_when_saved_again(rate, tmp_path):
    model = gt.load(DATA / "format-1-model.h5")
    model.save(tmp_path / "again.h5")
    assert gt.load(tmp_path / "again.h5") == model
    assert "LibriSpeech" in model.notes["credit"]
    assert gt.Enhancer(rate, method=model).max_attenuation_db == 30
    output = gt.enhance(np.int16(noisy_speech(1.5) * 20_000), rate, tmp_path / "again.h5")
    np.testing.assert_allclose(output, np.load(DATA / "format-1-model.npz")[str(rate)], atol=1)


ONES = np.ones((16, 16), np.float32)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("snr", {"inputs": ("level", "unknown")}),
        ("snr", {"inputs": ("level",)}),
        ("snr", {"inputs": ("level", "features")}),
        ("snr", {"rule": "exec"}),
        ("snr", {"width": 64}),
        ("snr", {"width": 12}),
        ("snr", {"channels": 2}),
        ("snr", {"channels": 0}),
        ("snr", {"span": (1, 1)}),
        ("snr", {"name": "level"}),
        ("snr", {"name": "power"}),
        ("tilt", {"weights": (ONES[:8],)}),
        ("youth", {"weights": (ONES[:1],)}),
        ("youth", {"weights": (ONES * np.nan,)}),
        ("youth", {"inputs": ("age", "age")}),
        ("youth", {"inputs": ("age", "power")}),
        ("comb_weight", {"inputs": ("features",)}),
        ("comb_weight", {"inputs": ("comb_weight",), "weights": (ONES[:1, :1], ONES[:1])}),
        ("comb_weight", {"weights": (ONES[:, :1], ONES[:1, :8])}),
        ("frame_gate", {"inputs": ("summary",)}),
        ("gain", {"width": 16}),
    ],
)
def test_a_model_whose_steps_would_stray_is_refused(name, changes):
    with pytest.raises(gt.GaintablesError):
        with_node(FRESH, name, **changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hop": -1}, "hop"),
        ({"synthesis": 5}, "synthesis"),
        ({"frame": np.nan}, "frame"),
        ({"bandwidth": 4000}, "bandwidth"),
        ({"max_attenuation_db": -1}, "max_attenuation_db"),
        ({"gains": ("gain", "middle_gain")}, "cover"),
        ({"speech": "features"}, "speech"),
    ],
)
def test_a_model_with_senseless_settings_is_refused(changes, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        replace(FRESH, **changes)
