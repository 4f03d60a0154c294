from dataclasses import replace

import numpy as np
import pytest
import soundfile
from pystoi import stoi
from typer.testing import CliRunner

import gaintables as gt
from gaintables.cli import app
from gaintables.fitting.descent import mixture_gradient
from gaintables.fitting.gradient import Trace, unpack
from gaintables.methods import as_method
from gaintables.storage.opening import locate
from tests.plain_model import plain_gains
from tests.signals import RATE, agreement_db, hiss, noisy_speech, speech

both = pytest.mark.parametrize("name", ["default", "low-latency"])


@pytest.fixture
def recordings(tmp_path):
    """Speech at another rate, with a long silence after it, and noise with a mute in it."""
    soundfile.write(tmp_path / "speech.wav", np.pad(speech(44_100), (0, 44_100 * 20)), 44_100)
    soundfile.write(tmp_path / "noise.flac", np.insert(hiss(6), RATE, np.zeros(RATE)), RATE)
    return tmp_path / "speech.wav", tmp_path / "noise.flac"


def with_statistic(model, name, /, **changes):
    changed = (replace(s, **changes) if s.name == name else s for s in model.statistics)
    return replace(model, statistics=tuple(changed))


@both
def test_the_runtime_agrees_with_a_plain_float64_reading_of_the_file(name):
    program = gt.load(name).program
    powers = np.abs(gt.Stages(name, RATE).analyse(noisy_speech(1.5))[:120, : program.bins]) ** 2
    np.testing.assert_allclose(Trace(program, powers).gains, plain_gains(locate(name), powers), atol=1e-3)


def test_the_enhancer_applies_the_gains_that_were_fitted():
    method, noisy = replace(as_method("default"), offset_time=None), noisy_speech(1)
    stages, program = gt.Stages(method, RATE), gt.load("default").program
    spectra = stages.analyse(noisy)
    gains = np.maximum(
        Trace(program, np.abs(spectra[1:]) ** 2).gains, 10 ** (-method.max_attenuation_db / 20)
    )
    spectra[1:] *= np.pad(gains, ((0, 0), (0, 1)), "edge")
    whole = slice(512, -512)
    assert agreement_db(stages.synthesise(spectra, RATE)[whole], gt.enhance(noisy, RATE, method)[whole]) > 50


@both
@pytest.mark.parametrize("moved", ["gain", "comb", "fit", "presence", "noise_rate", "floor_rate", "speech"])
def test_the_gradient_is_the_slope_of_the_loss(name, moved):
    model = gt.load(name)
    stages = gt.Stages(replace(as_method(name), offset_time=None, max_attenuation_db=np.inf), RATE)
    clean = np.pad(speech()[4000:40_000], (0, RATE)) * 10
    noisy = clean + hiss(len(clean) / RATE, level=0.3)
    statistic = next(s for s in model.statistics if s.name == moved)
    slopes = unpack(model.program, statistic, mixture_gradient(model, stages, clean, noisy)[1])
    squared = sum(np.sum(slope**2) for slope in slopes)

    def loss_at(step):
        weights = tuple(w + step / squared * by for w, by in zip(statistic.weights, slopes, strict=True))
        return mixture_gradient(with_statistic(model, moved, weights=weights), stages, clean, noisy)[0]

    step = 1e-3 * np.sqrt(squared)
    assert (loss_at(step) - loss_at(-step)) / (2 * step) == pytest.approx(1, abs=0.1)


def test_fresh_tables_learn_from_the_data(recordings):
    before, after = (gt.fit(*recordings, fresh=True, steps=steps, seed=1) for steps in (1, 60))
    clean = speech()[::-1]
    noisy = clean + hiss(len(clean) / RATE, seed=9)
    assert (
        stoi(clean, gt.enhance(noisy, RATE, after), RATE)
        > stoi(clean, gt.enhance(noisy, RATE, before), RATE) + 0.005
    )


def test_the_command_writes_a_seeded_and_credited_model_that_enhances(recordings, tmp_path):
    path = tmp_path / "mine.h5"
    options = ["--speech", recordings[0], "--noise", recordings[1], "-o", path, "--steps", 3, "--seed", 7]
    result = CliRunner().invoke(app, ["fit", *map(str, options), "-m", "low-latency", "--credit", "Us"])
    assert result.exit_code == 0
    model = gt.load(path)
    again, other = (
        gt.fit(*recordings, "low-latency", steps=3, seed=s, name="mine", credit="Us") for s in (7, 8)
    )
    assert model == again
    assert not np.array_equal(model.program.weights, other.program.weights)
    assert (model.notes["credit"], model.notes["noise_seconds"]) == ("Us", 7)
    assert "LibriSpeech" in model.notes["started_from"]
    assert gt.Enhancer(RATE, method=path).latency < 160
    noisy = noisy_speech(1)
    assert 20 < agreement_db(gt.enhance(noisy, RATE, "low-latency"), gt.enhance(noisy, RATE, path)) < 100
    assert "exists" in str(CliRunner().invoke(app, ["fit", *map(str, options)]).exception)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"credit": "caf\udce9"}, "UTF-8"),
        ({"steps": 0}, "steps"),
        ({"seed": -1}, "seed"),
        ({"method": "l-lsa"}, "not a fitted model"),
    ],
)
def test_senseless_options_are_refused(recordings, options, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.fit(*recordings, **options)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    ("audio", "cause"), [(np.zeros(RATE), "silent"), (hiss(0.2), "only 0.2 s"), (np.full(9, np.nan), "nan")]
)
def test_unusable_recordings_are_refused(recordings, tmp_path, which, audio, cause):
    paths = list(recordings)
    paths[which] = tmp_path / "bad.wav"
    soundfile.write(paths[which], audio, RATE, "FLOAT")
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.fit(*paths)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("snr", {"inputs": ("level", "unknown")}),
        ("snr", {"inputs": ("level",)}),
        ("snr", {"rule": "exec"}),
        ("snr", {"width": 64}),
        ("snr", {"width": 12}),
        ("snr", {"span": (1, 1)}),
        ("snr", {"name": "level"}),
        ("tilt", {"weights": (np.ones((8, 16), np.float32),)}),
        ("jolt", {"weights": (np.ones((1, 5), np.float32),)}),
        ("jolt", {"weights": (np.full((2, 2), np.nan, np.float32),)}),
        ("jolt", {"inputs": ("flux", "flux")}),
        ("gain", {"width": 16}),
    ],
)
def test_a_model_whose_steps_would_stray_is_refused(name, changes):
    with pytest.raises(gt.GaintablesError):
        with_statistic(gt.load("default"), name, **changes)


@pytest.mark.parametrize("times", [{"hop": -1}, {"synthesis": 5}, {"frame": np.nan}])
def test_a_model_with_senseless_times_is_refused(times):
    with pytest.raises(gt.GaintablesError, match=next(iter(times))):
        replace(gt.load("default"), **times)
