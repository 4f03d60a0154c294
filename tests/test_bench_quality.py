import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from bench import bands, corpus, quality
from bench.peers import PACKAGES, PEERS
from gaintables.evaluation.trials import Output, Recording
from gaintables.files import read_audio
from gaintables.files.corpora import resample
from tests.signals import needs_pesq

ROOT = Path(__file__).resolve().parents[1]


def test_nothing_fitted_is_scored(shared):
    audio = shared / "audio"
    fitting, scoring = (
        {corpus.speaker(path) for path in part(audio)}
        for part in (corpus.FITTING_SPEECH, corpus.SCORING_SPEECH)
    )
    assert not fitting & scoring
    assert all(name.startswith("libri_") for name in fitting)
    assert len(scoring) > len(fitting) / 3

    noises = {path.stem for path in corpus.FITTING_NOISE(audio)}
    assert {
        path.stem for path in corpus.SCORING_NOISE(audio)
    } >= corpus.HELD_OUT_NOISES | corpus.STEADY_NOISES
    assert all(name.startswith(("moodist_", "gsc_")) for name in noises)
    for fullband in corpus.files(audio, "fullband/noise_*"):
        assert not any(name.split("_", 1)[1] in fullband.stem for name in noises)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
@pytest.mark.parametrize("name", PEERS)
def test_peers_are_aligned_and_change_no_global_state(name, rate):
    if not (shutil.which("ffmpeg") if name == "afftdn" else find_spec(PACKAGES[name].replace("-", "_"))):
        pytest.skip("needs the 'bench' extra and FFmpeg")
    speech, speech_rate = read_audio(ROOT / "gaintables/demo/speech.flac")
    clean = np.pad(resample(speech[: 3 * speech_rate // 2], speech_rate, rate), (rate // 4, 1))
    noisy = clean + np.random.default_rng(0).normal(0, 1e-3, len(clean)).astype(np.float32)
    errors = np.geterr()
    out = PEERS[name](noisy, rate)
    assert np.geterr() == errors
    assert out.shape == noisy.shape
    # Differencing keeps a high-pass filter's phase at the pitch from passing for a delay.
    lag = correlate(np.diff(out), np.diff(clean)).argmax() - (len(clean) - 2)
    assert abs(lag) <= rate // 40000


def test_levels_by_band_tell_speech_from_noise():
    rate, time = 48000, np.arange(48000) / 48000
    speech, noise, low = (
        np.sin(2 * np.pi * hertz * time) * np.hanning(rate) for hertz in (9000, 11000, 7000)
    )
    recording, output = Recording(speech + low, speech + low + noise, rate), Output(speech / 2 + noise / 10)
    assert bands.speech_level((8, 12), recording, output) == pytest.approx(-6.02, abs=0.01)
    assert bands.noise_level((8, 12), recording, output) == pytest.approx(-20, abs=0.01)
    assert bands.speech_level((4, 8), recording, output) == -bands.MAX_CHANGE_DB
    assert np.isnan(bands.noise_level((12, 16), recording, output))


def test_a_second_run_scores_only_our_methods(shared, tmp_path, monkeypatch, capsys):
    scored = []

    def score(trials, systems, measures, executor):
        scored.extend(systems)
        return real_score(trials, systems, measures, thread)

    def run(files):
        arguments = ["bands", "--systems", "default", "--files", str(files), "--cache", str(tmp_path)]
        monkeypatch.setattr(sys, "argv", ["quality", *arguments])
        quality.main()
        return capsys.readouterr().out

    real_score = quality.score
    monkeypatch.setattr(quality, "score", score)
    with ThreadPoolExecutor(1) as thread:
        assert run(1) == run(1) != run(2)
    assert scored == ["noisy", "default", "default", "noisy", "default"]


@pytest.mark.parametrize(
    ("script", "expected"), [("shi2023", "| l-poe-o | 100.0 |"), ("jensen2012", "J ≤ J₂ in 4 files")]
)
@needs_pesq
def test_papers_scripts_run_on_a_users_folders(tmp_path, script, expected):
    speech, rate = read_audio(ROOT / "gaintables/demo/speech.flac")
    soundfile.write(tmp_path / "speech.wav", speech[:rate], rate)
    soundfile.write(tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 2 * rate), rate)
    files = ["--speech", tmp_path / "speech.wav", "--noise", tmp_path / "noise.wav", "--jobs", "1"]
    done = subprocess.run(
        [sys.executable, "-m", f"bench.{script}", *files], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout
