from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import gaintables as gt
from gaintables.cli import app
from gaintables.fitting.builder import Builder
from gaintables.model import Model
from gaintables.model.graph import input_shapes
from tests.signals import FITTED, RATE, agreement_db, hiss, level_db, speech, stepped

pytest.importorskip("optax", reason="needs the fit extra")

from gaintables.fitting import checkpoints, forward, parameters

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1-model.h5"


@pytest.fixture
def recordings(tmp_path):
    """Speech at another rate, with a long silence after it, and noise with a mute in it."""
    soundfile.write(tmp_path / "speech.wav", np.pad(speech(44_100), (0, 44_100 * 20)), 44_100)
    soundfile.write(tmp_path / "noise.flac", np.insert(hiss(6), RATE, np.zeros(RATE)), RATE)
    return tmp_path / "speech.wav", tmp_path / "noise.flac"


def tiny_model():
    """A gain of one half, which could learn to follow each bin's level over its mean. It compiles quickly."""
    graph = Builder(input_shapes(0.032, 24_000), {"snr": (-6, 6, 5), "slow": (0, 1, 2)})
    graph.constant("slow", np.full(512, 0.03))
    for part in "", "upper_":
        graph.add(f"{part}level", "log2", f"{part}power")
        graph.add(f"{part}mean", "ema", f"{part}level", "slow")
        graph.add(f"{part}snr", "difference", f"{part}level", f"{part}mean")
        graph.probability(f"{part}gain", {f"{part}snr slow": None})
    return Model("tiny", 0.032, 0.016, None, tuple(graph.nodes), ("gain", "upper_gain"), "gain", 24_000, 40)


@pytest.mark.parametrize("name", [*FITTED, FORMAT_1], ids=lambda name: Path(name).stem)
def test_the_trained_graph_equals_the_runtime(name):
    model = gt.load(name)
    bins, noisy = (
        round(model.frame * model.bandwidth),
        speech(48_000)[20_000:70_000] + hiss(2, 48_000, 0.003)[:50_000],
    )
    spectra = np.asarray(gt.Stages(model, 48_000).analyse(noisy))[4:64, :bins]
    # The second mixture of the batch starts anew at frame 20.
    starting = np.arange(len(spectra))[:, None] == [0, 20]
    _, values = forward.run(
        model,
        model.nodes,
        parameters.weights_at(model, parameters.zero_offsets(model.nodes)),
        forward.initial_state(model, model.nodes, 2),
        np.stack([spectra] * 2, axis=1),
        starting,
        [model.speech, *model.gains],
    )
    trained = np.concatenate([values[name] for name in model.gains], axis=-1), values[model.speech][..., 0]
    for row, start in enumerate([0, 20]):
        for ours, theirs in zip(stepped(model, spectra[start:]), trained, strict=True):
            np.testing.assert_allclose(ours, theirs[start:, row], rtol=0.01, atol=1e-4)


def test_a_fit_learns_both_bands_and_goes_on_from_its_checkpoint(recordings, tmp_path, monkeypatch):
    voice = speech(48_000)
    soundfile.write(
        recordings[0], voice + voice * np.cos(np.arange(len(voice)) * 1.6) / 10, 48_000
    )  # with treble
    start, path = tiny_model(), tmp_path / "checkpoint"
    settings = {"steps": 44, "seed": 1, "checkpoint": path}
    monkeypatch.setattr("gaintables.fitting.models.ADAPTING_STEP_SIZE", 0.05)
    whole = gt.fit(*recordings, start, **settings)
    path.unlink()

    note, noted = checkpoints.Checkpoint.note, []

    def interrupt_once(self, stage, progress):
        note(self, stage, progress)
        noted.append(progress.step)
        if noted == [4, 8]:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints.Checkpoint, "note", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        gt.fit(*recordings, start, **settings)
    assert gt.fit(*recordings, start, **settings) == whole
    assert noted[:4] == [4, 8, 12, 16]
    with pytest.raises(gt.GaintablesError, match="not a checkpoint of this fit"):
        gt.fit(*recordings, start, **settings | {"seed": 2})

    clean = speech()[::-1]
    noisy = clean + hiss(len(clean) / RATE, seed=9)

    def scale_free_snr(output):
        return agreement_db(clean, output * (clean @ output) / (output @ output))

    assert scale_free_snr(gt.enhance(noisy, RATE, whole)) > scale_free_snr(gt.enhance(noisy, RATE, start)) + 1
    assert whole.nodes[-1].weights[0].any()


def test_the_command_adapts_a_format_1_model_to_a_new_latency(recordings, tmp_path):
    path = tmp_path / "mine.h5"
    options = [
        "--speech",
        recordings[0],
        "--noise",
        recordings[1],
        "-o",
        path,
        "--steps",
        2,
        "--credit",
        "Us",
    ]
    result = CliRunner().invoke(app, ["fit", *map(str, options), "-m", str(FORMAT_1), "--latency-ms", "4"])
    assert result.exit_code == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["mine.h5", "noise.flac", "speech.wav"]
    model = gt.load(path)
    assert (model.notes["credit"], model.notes["noise_seconds"]) == ("Us", 7)
    assert "LibriSpeech" in model.notes["started_from"]
    assert gt.Enhancer(RATE, method=path).latency < 64
    before, after = ({node.name: node.weights for node in m.nodes} for m in (gt.load(FORMAT_1), model))
    np.testing.assert_allclose((1 - after["fast"][0]) ** 8, 1 - before["fast"][0], rtol=1e-5)
    assert 0 < np.abs(after["presence"][0] - before["presence"][0]).max() < 0.01
    assert level_db(gt.enhance(hiss(2), RATE, path)[RATE:]) < level_db(hiss(2)) - 15
    assert "exists" in str(CliRunner().invoke(app, ["fit", *map(str, options)]).exception)


def test_an_unwritable_output_is_found_before_the_work(tmp_path):
    options = ["--speech", "missing", "--noise", "missing", "-o", str(tmp_path / "no folder" / "mine.h5")]
    assert "no folder" in str(CliRunner().invoke(app, ["fit", *options]).exception)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"credit": "caf\udce9"}, "UTF-8"),
        ({"steps": 0}, "steps"),
        ({"seed": -1}, "seed"),
        ({"latency_ms": 0.01}, "latency_ms"),
        ({"latency_ms": 33}, "latency_ms"),
        ({"method": "l-lsa"}, "not a fitted model"),
    ],
)
def test_senseless_options_are_refused(recordings, options, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.fit(*recordings, **options)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (np.zeros(RATE), "silent"),
        (hiss(0.2), "only 0.2 s"),
        (hiss(0.005), "brief|only"),
        (np.full(9, np.nan), "nan"),
    ],
)
def test_unusable_recordings_are_refused(recordings, tmp_path, which, audio, cause):
    paths = list(recordings)
    paths[which] = tmp_path / "bad.wav"
    soundfile.write(paths[which], audio, RATE, "FLOAT")
    with pytest.raises(gt.GaintablesError, match=cause):
        gt.fit(*paths)
