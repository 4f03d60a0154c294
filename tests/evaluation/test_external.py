"""Other people's outputs, users' measures, and recordings that have no clean version."""

import csv
import shutil
from importlib.util import find_spec

import numpy as np
import pystoi
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter
from scipy.signal import resample as fourier_resample
from typer.testing import CliRunner

import gaintables as gt
from gaintables.cli import app
from gaintables.evaluation.catalogue import MEASURES
from gaintables.evaluation.dnsmos import dnsmos
from gaintables.evaluation.external import find_lag
from gaintables.evaluation.measures import si_sdr
from gaintables.evaluation.trials import Output
from gaintables.files.corpora import resample
from tests.signals import RATE, hiss

needs_dnsmos = pytest.mark.skipif(not find_spec("speechmos"), reason="needs the dnsmos extra")


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def write(path, audio, rate=RATE):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, audio, rate, "FLOAT")


def delayed(audio, lag):
    padded = np.pad(audio, abs(lag))
    return padded[abs(lag) - lag :][: len(audio)]


@pytest.fixture
def evaluate(corpus, thread, monkeypatch):
    """Works in a folder that has speech/, noisy/ and theirs/, with a.wav, b.wav and c.wav in each."""
    monkeypatch.chdir(corpus)
    for seed, name in enumerate(["a.wav", "b.wav", "c.wav"]):
        clean = read(corpus / "speech" / name)
        write(corpus / "noisy" / name, noisy := clean + hiss(len(clean) / RATE, seed=seed))
        write(corpus / "theirs" / name, gt.enhance(noisy, RATE, "em-lsa"))

    def evaluate(methods, **options):
        usual = {"clean": "speech", "noisy": "noisy", "measures": "si-sdr", "executor": thread}
        return gt.evaluate(methods, **usual | options)

    return evaluate


def reasons(results):
    return {problem.file: problem.reason for problem in results.problems}


def test_a_folder_scores_as_the_system_that_made_it(evaluate, corpus):
    (corpus / "theirs/a.wav").rename(corpus / "theirs/a_enhanced.wav")
    write(corpus / "theirs/b_2.wav", hiss(1))
    shutil.move(corpus / "theirs", corpus / "noisy/theirs")
    results = evaluate(["em-lsa", "noisy/theirs"])
    assert (results.problems, len(results.trials)) == ([], 3)
    assert len(evaluate("noisy/theirs", clean=None, measures=lambda *_: 1).trials) == 3
    np.testing.assert_array_equal(results.scores[:, 2], results.scores[:, 1])


def test_outputs_may_have_another_rate_or_lack_their_last_frame(evaluate, corpus):
    a, b, c = (corpus / f"theirs/{name}.wav" for name in "abc")
    write(a, resample(read(a), RATE, 48000), 48000)
    write(b, read(b)[:-10])
    write(c, np.pad(read(c), (0, 500)))
    scores = evaluate(["em-lsa", "theirs"]).scores
    np.testing.assert_allclose(scores[:, 2], scores[:, 1], atol=0.5)


def test_missing_short_and_ambiguous_outputs_are_problems(evaluate, corpus):
    (corpus / "theirs/a.wav").unlink()
    write(corpus / "theirs/b.wav", read(corpus / "theirs/b.wav")[: -RATE // 4])
    shutil.copy((corpus / "theirs/c.wav").rename(corpus / "theirs/c_x.wav"), corpus / "theirs/c_y.wav")
    found = reasons(evaluate("theirs"))
    assert "no output" in found["a.wav"]
    assert "0.25 s shorter" in found["b.wav"]
    assert "c_x.wav and c_y.wav" in found["c.wav"]
    write(corpus / "theirs/a.wav", np.pad(read(corpus / "noisy/a.wav"), (0, RATE)))
    assert "1.00 s longer" in reasons(evaluate("theirs"))["a.wav"]


def test_a_methods_name_means_the_method_unless_it_is_written_as_a_path(evaluate, corpus):
    shutil.copytree(corpus / "noisy", corpus / "em-lsa")
    noisy, method, folder = evaluate(["em-lsa", "em-lsa/"]).means("si-sdr").values()
    assert method > folder == noisy


def test_a_lag_is_a_problem_and_has_no_score(evaluate, corpus):
    write(corpus / "theirs/b.wav", np.pad(read(corpus / "theirs/b.wav"), (320, 0)))
    results = evaluate({"theirs": "theirs", "early": lambda noisy, rate: delayed(noisy, -8)})
    found = {(problem.file, problem.system): problem.reason for problem in results.problems}
    assert len(found) == np.isnan(results.scores).sum() == 4
    assert "20.0 ms late (320 samples" in found["b.wav", "theirs"]
    assert "0.5 ms early (8 samples" in found["a.wav", "early"]


def test_a_mild_filter_is_no_lag(evaluate):
    assert (
        evaluate(lambda noisy, rate: lfilter(*butter(4, [100, 4000], "band", fs=rate), noisy)).problems == []
    )


@given(st.integers(-8000, 8000), st.sampled_from([1, -1e-4]))
def test_any_lag_of_enhanced_speech_is_found(recording, lag, scale):
    output = scale * delayed(gt.enhance(recording.noisy, RATE, "em-lsa"), lag)
    assert find_lag(output, recording.noisy) == lag


def test_lag_is_found_above_empty_bands_and_not_made_up(recording):
    # Above 8 kHz there are only the clicks of the two cut ends, and those are not delayed.
    noisy = fourier_resample(np.float64(recording.noisy), 6 * len(recording.noisy))
    assert find_lag(noisy[:-100], noisy[100:]) == 100
    assert find_lag(recording.clean[::-1], recording.noisy) == 0
    assert find_lag(0 * noisy, noisy) == 0


def test_a_function_is_a_measure_and_spoils_no_other(evaluate, corpus):
    def in_place(clean, output, rate):
        score = si_sdr(clean, output) + rate
        clean[:] = output[:] = 0
        return score

    measures = {"=mine": in_place, "theirs": "si-sdr", "nan": lambda *_: np.nan, "raises": lambda *_: 1 / 0}
    results = evaluate("em-lsa", measures=measures)
    np.testing.assert_allclose(results.scores[..., 0], results.scores[..., 1] + RATE)
    assert results.summary("=mine").rows["em-lsa"].improvement > 0
    assert {(problem.measure, problem.reason[:15]) for problem in results.problems} == {
        ("nan", "it returned nan"),
        ("raises", "ZeroDivisionErr"),
    }
    results.save_csv("scores.csv")
    assert "'=mine" in next(csv.reader((corpus / "scores.csv").read_text().splitlines()))


def test_estoi_is_the_packages(evaluate, corpus):
    clean, noisy = read(corpus / "speech/a.wav"), read(corpus / "noisy/a.wav")
    stoi, estoi = evaluate("em-lsa", measures=["stoi", "estoi"]).scores[0, 0]
    assert estoi == pytest.approx(pystoi.stoi(clean, noisy, RATE, extended=True), abs=1e-6)
    assert estoi < stoi - 0.02


def test_without_clean_speech_a_measure_gets_none_and_a_lag_does_no_harm(evaluate):
    results = evaluate(
        lambda noisy, rate: delayed(noisy, 99), clean=None, measures=lambda clean, output, rate: clean is None
    )
    assert results.scores.tolist() == [[[1], [1]]] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clean": None}, "si-sdr needs the clean"),
        ({"clean": None, "methods": "ibm"}, "ibm is told the clean"),
        ({"clean": None, "methods": "n-poe-o"}, "n-poe-o is told the clean"),
        ({"clean": None, "noisy": None, "noise": "noise"}, "give clean speech"),
        ({"noisy": None, "noise": "noise"}, "give the noisy files"),
        ({"methods": "noise"}, "no file in noise is named after"),
        ({"measures": [lambda *_: 1, lambda *_: 2]}, "same name"),
    ],
)
def test_bad_arguments_are_refused(evaluate, options, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        evaluate(**{"methods": "theirs"} | options)


@needs_dnsmos
def test_dnsmos_is_the_packages(recording):
    # What speechmos 0.0.1.1's own `dnsmos.run` gives: two windows of a signal that is repeated to 11 s.
    audio = np.resize(recording.noisy, 88000)
    assert dnsmos(audio, RATE) == pytest.approx((3.1454, 1.6362, 1.7294), abs=1e-3)
    assert dnsmos(audio, RATE, max_windows=1) == dnsmos(np.resize(audio, 10 * RATE), RATE)


@needs_dnsmos
def test_each_dnsmos_rating_is_a_measure(recording):
    audio = np.resize(recording.noisy, 10 * RATE)
    scores = [MEASURES[f"dnsmos{end}"].score(recording, Output(audio)) for end in ("-sig", "-bak", "")]
    assert tuple(scores) == dnsmos(audio, RATE)


@pytest.mark.parametrize(("scale", "cause"), [(0, "silent"), (32768, "full scale"), (np.nan, "peak is nan")])
def test_dnsmos_makes_up_no_score(recording, scale, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        dnsmos(scale * recording.noisy, RATE)


@needs_dnsmos
def test_command_scores_a_real_recording_by_dnsmos(recording, tmp_path, thread, monkeypatch):
    monkeypatch.setattr("loky.get_reusable_executor", lambda: thread)
    noisy, clean = (np.resize(audio, 10 * RATE) for audio in (recording.noisy, recording.clean))
    write(tmp_path / "real/a.wav", resample(noisy, RATE, 48000), 48000)
    write(tmp_path / "a,b/a.wav", clean)
    done = CliRunner().invoke(app, ["evaluate", "--noisy", f"{tmp_path}/real", "-m", f"{tmp_path}/a,b"])
    assert done.exit_code == 0, done.output
    heading, _, before, after = done.output.splitlines()[:4]
    assert heading == "DNSMOS OVRL: 1 of 1 files"
    assert float(before.split()[1]) == pytest.approx(dnsmos(noisy, RATE).ovrl, abs=0.1)
    assert float(after.split()[2]) > 1
