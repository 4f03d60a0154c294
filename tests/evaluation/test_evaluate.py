import csv
import os
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import gaintables as gt
from gaintables.cli.cluster import executor_at
from gaintables.evaluation import Oracle
from gaintables.evaluation.measures import si_sdr
from gaintables.methods import METHODS
from tests.signals import needs_pesq


@pytest.fixture
def evaluate(corpus, thread):
    def evaluate(methods, **options):
        usual = {"noise": corpus / "noise", "snrs": [5], "measures": "si-sdr", "executor": thread}
        return gt.evaluate(methods, options.pop("clean", corpus / "speech"), **usual | options)

    return evaluate


def command(folder, *arguments):
    line = [sys.executable, "-m", "gaintables", "evaluate", *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_scores_are_those_of_the_mixture_and_of_enhance(evaluate):
    results = evaluate("em-lsa", snrs=[0, 10], snr_over="whole")
    for trial, (noisy_score, score) in zip(results.trials, results.scores[:, :, 0], strict=True):
        clean, noisy, rate = trial.load()
        assert noisy_score == pytest.approx(trial.snr_db, abs=0.2)
        assert score == si_sdr(clean, gt.enhance(noisy, rate, "em-lsa"))
    row = results.where(lambda trial: trial.snr_db == 0).summary("si-sdr").rows["em-lsa"]
    assert row.improvement == pytest.approx(np.diff(results.scores[:3, :, 0]).mean())
    assert row.improvement > 5


def test_an_improvement_is_positive_where_lower_is_better(evaluate):
    rows = evaluate("ibm", measures="d-magn").summary("d-magn").rows
    assert rows["ibm"].improvement == pytest.approx(rows["noisy"].mean - rows["ibm"].mean)
    assert (rows["ibm"].group, rows["noisy"].group) == ("a", "b")


def test_every_kind_of_system_runs_in_worker_processes(evaluate, corpus, monkeypatch):
    evaluate(lambda noisy, rate: noisy, executor=None)  # the workers now exist, with another working folder
    monkeypatch.chdir(corpus)
    gt.load("n-lsa").save("mine.h5")
    same = [
        "n-lsa",
        "mine.h5",
        gt.load("n-lsa"),
        replace(METHODS["n-lsa"], table="mine.h5"),
        Oracle("mine.h5"),
    ]
    results = evaluate(
        [*same, lambda noisy, rate: gt.enhance(noisy, rate, "n-lsa")], clean="speech", executor=None
    )
    assert results.problems == []
    assert len(set(results.systems)) == 7
    assert np.ptp(results.scores[:, 1:], axis=1).max() < 0.01


def test_a_function_that_fails_or_works_in_place_spoils_no_other(evaluate):
    def in_place(noisy, rate):
        noisy[::2] = 0
        return noisy

    functions = {
        "in place": in_place,
        "raises": lambda noisy, rate: 1 / 0,
        "short": lambda noisy, rate: noisy[1:],
        "nan": lambda noisy, rate: noisy * np.nan,
        "silent": lambda noisy, rate: noisy * 0,
        "copy": lambda noisy, rate: noisy,
    }
    results = evaluate(functions)
    reasons = {problem.system: problem.reason for problem in results.problems}
    for system, cause in {
        "raises": "ZeroDivision",
        "short": "shape",
        "nan": "NaN",
        "silent": "silent",
    }.items():
        assert cause in reasons[system]
    assert len(results.problems) == np.isnan(results.scores).sum() == 12
    summary = results.summary("si-sdr")
    assert (list(summary.rows), summary.files) == (["noisy", "in place", "copy"], 3)
    assert summary.rows["copy"].improvement == 0


def test_means_are_over_the_files_that_every_system_has(evaluate):
    answers = iter([np.nan, 1, 1])
    results = evaluate({"fails once": lambda noisy, rate: noisy * next(answers), "em-lsa": "em-lsa"})
    assert results.means("si-sdr")["em-lsa"] == pytest.approx(results.scores[1:, 2].mean())
    assert "2 of 3 files" in str(results)


def test_bad_pairs_are_reported_and_the_rest_is_scored(evaluate, corpus, speech):
    noisy = shutil.copytree(corpus / "speech", corpus / "noisy")
    audio, rate = soundfile.read(noisy / "a.wav")
    soundfile.write(noisy / "a_stereo.wav", np.c_[audio, audio], rate)
    soundfile.write(noisy / "a_late.wav", audio[1:], rate)
    soundfile.write(noisy / "a_slow.wav", audio, 8000)
    soundfile.write(noisy / "a_nan.wav", audio * np.nan, rate, "FLOAT")
    (noisy / "a_text.wav").write_text("not audio")
    (noisy / "a_cut.wav").write_bytes((noisy / "a.wav").read_bytes()[:9000])
    (noisy / "c.wav").rename(noisy / "d.wav")
    for folder in (noisy, corpus / "speech"):
        soundfile.write(folder / "brief.wav", speech[8000:11000], rate)

    results = evaluate("em-lsa", noise=None, snrs=None, noisy=noisy, measures=["stoi", "si-sdr"])
    bad = {"a_late.wav", "a_slow.wav", "a_nan.wav", "a_text.wav", "a_cut.wav", "c.wav", "d.wav", "brief.wav"}
    assert sorted(problem.file for problem in results.problems) == sorted(bad)
    assert (results.summary("stoi").files, results.summary("si-sdr").files) == (3, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": "lsa"}, "n-poe-o"),
        ({"methods": "lsa+oracle-noise"}, "no method"),
        ({"methods": []}, "at least one"),
        ({"measures": ["mos"]}, "choose measures"),
        ({"noise": None}, "either noise"),
        ({"noisy": "."}, "either noise"),
        ({"noise": None, "noisy": "."}, "leave out snrs"),
        ({"clean": "absent"}, "does not exist"),
        ({"snrs": []}, "SNRs"),
        ({"snrs": [np.nan]}, "SNRs"),
        ({"snr_over": "all"}, "'whole'"),
        ({"lead_in": 1e9}, "lead-in"),
        ({"rate": 16}, "rate"),
        ({"seed": -1}, "seed"),
        ({"utterances": 0}, "utterance"),
    ],
)
def test_bad_arguments_are_refused(evaluate, options, cause):
    with pytest.raises(gt.GaintablesError, match=cause):
        evaluate(**{"methods": "em-lsa"} | options)


def test_a_missing_extra_is_named_and_only_its_measures_need_it(evaluate, monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    assert evaluate("em-lsa").problems == []
    with pytest.raises(gt.GaintablesError, match="'evaluate' extra"):
        evaluate("em-lsa", measures="pesq")


def test_memory_does_not_hold_the_corpus(evaluate):
    def peak(snrs):
        tracemalloc.start()
        evaluate(lambda noisy, rate: noisy, snrs=range(snrs))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert (peak(41) - peak(1)) / 120 < 10_000  # bytes a mixture; its audio has 245,000


def test_names_stay_text_in_the_csv_and_the_plot(evaluate, corpus):
    (corpus / "speech/a.wav").rename(corpus / 'speech/=1+1,"x";@y.wav')
    results = evaluate({"+$\\frac$ <b>\x1b": "em-lsa"}, snrs=[-5])
    results.save_csv(corpus / "scores.csv")
    results.save_plot(corpus / "plot.svg")
    row = read_csv(corpus / "scores.csv")[1]
    assert (row["speech"], row["system"]) == ('\'=1+1,"x";@y.wav', "'+$\\frac$ <b>\x1b")
    assert (float(row["snr_db"]), float(row["si-sdr"])) == (-5, results.scores[0, 1, 0])
    assert ElementTree.parse(corpus / "plot.svg").getroot().tag.endswith("svg")


def test_a_dask_cluster_that_loses_a_worker_scores_every_file_once(evaluate, corpus):
    distributed = pytest.importorskip("distributed")

    def dies_once(noisy, rate):
        try:
            (corpus / "alive").unlink()
        except FileNotFoundError:
            return gt.enhance(noisy, rate, "em-lsa")
        os._exit(1)

    (corpus / "alive").touch()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        with executor_at(cluster.scheduler_address) as executor:
            results = evaluate(dies_once, executor=executor)
        arguments = "--clean speech --noise noise --snr 5 -m em-lsa --measure si-sdr --csv s.csv --scheduler"
        done = command(corpus, *arguments.split(), cluster.scheduler_address)
    assert not (corpus / "alive").exists()
    assert done.returncode == 0, done.stderr
    expected = evaluate("em-lsa").scores
    np.testing.assert_allclose(results.scores, expected)
    np.testing.assert_allclose([float(row["si-sdr"]) for row in read_csv(corpus / "s.csv")], expected.ravel())


@needs_pesq
def test_command_prints_writes_and_lists_what_it_could_not_score(corpus):
    (corpus / "speech/[red]\x1b[2J.wav").write_text("not audio")
    arguments = "--clean speech --noise noise --snr -5,10 -m n-lsa -m n-poe-o --csv s.csv --plot p.png"
    done = command(corpus, *arguments.split())
    assert done.returncode == 1
    assert "PESQ, wide-band: 6 of 8 files" in done.stdout
    assert "at -5 dB" in done.stdout
    assert "not scored: [red]\\x1b[2J.wav with white.wav at 10 dB" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert (corpus / "p.png").read_bytes().startswith(b"\x89PNG")

    rows = read_csv(corpus / "s.csv")
    assert len(rows) == 8 * 3
    assert all(bool(row["problem"]) != bool(row["pesq"]) for row in rows)
    mean = np.mean([float(row["pesq"]) for row in rows if row["system"] == "n-lsa" and row["pesq"]])
    assert ["n-lsa", f"{mean:.3f}"] in [line.split()[:2] for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--csv old.csv", "--force"),
        ("--csv no/s.csv", "folder"),
        ("--plot p.doc", ".png"),
        ("--snr x", "decibels"),
    ],
)
def test_command_refuses_before_the_work(corpus, arguments, cause):
    (corpus / "old.csv").write_text("kept")
    done = command(corpus, "--clean", "speech", "--noise", "noise", *arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
    assert (corpus / "old.csv").read_text() == "kept"
