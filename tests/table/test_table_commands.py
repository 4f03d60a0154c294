import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import gaintables as gt
from gaintables.cli import app
from gaintables.estimators.catalogue import NAMES
from gaintables.evaluation import benchmark


def run(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_build_then_info_and_verify():
    run(
        "build beta-order --nu 0.5 --beta 1 --p 0 --xi-db -10 10 --gamma-db -5 20 --tolerance-db 0.05 -o t.h5"
    )
    assert gt.load("t.h5")(2, 4) == pytest.approx(gt.exact("chi-mmse", 2, 4, nu=0.5))
    described = run("info t.h5").output
    assert re.search(r"^xi +-12.0 to 12.0 dB", described, re.MULTILINE)
    assert re.search(r"^worst error +0\.0[1-4]\d\d dB at xi = ", described, re.MULTILINE)
    assert '"nu": 0.5' in described
    assert "t.h5: nodes: right" in run("verify t.h5").output


def test_om_lsa_takes_its_parameters():
    run("build om-lsa --q 0.2 --floor 0.05 --xi-db -10 10 --gamma-db -5 20 --tolerance-db 0.5 -o t.h5")
    assert gt.load("t.h5")(2, 1) == pytest.approx(gt.exact("om-lsa", 2, 1, q=0.2, floor=0.05))


def test_info_lists_the_shipped_tables_and_prints_text_as_text(small_binary):
    kinds = dict(line.split()[:2] for line in run("info").output.splitlines())
    assert {name for name, kind in kinds.items() if kind != "model"} == set(NAMES)
    replace(small_binary, name="\x1b[2J[red]").save("t.h5")
    assert "\\x1b[2J[red]" in run("info t.h5").output


def test_info_gives_no_place_for_an_error_that_was_never_seen():
    run("build bg2 --xi-db -12 -6 --gamma-db -18 18 --tolerance-db 1 -o t.h5")
    assert re.search(r"^worst error +0\.0003 dB from a boundary$", run("info t.h5").output, re.MULTILINE)


def test_a_model_is_described_checked_and_heard_but_is_no_gain_table(tmp_path, small_model):
    small_model.save("model.h5")
    described = dict(re.split("  +", line) for line in run("info model.h5").output.splitlines())
    assert described["frames"].startswith("32 ms, every 16 ms")
    assert (described["tables"], described["credit"]) == ("2, of 12 points", "Zoë")
    assert re.fullmatch(r".*checksum and format: right\n.*not checked.*\n", run("verify model.h5").output)
    for command in "bench model.h5", "export model.h5 -o t.h", "plot model.h5 -o t.png":
        with pytest.raises(gt.GaintablesError, match=r"model\.h5 is a fitted model"):
            run(command)
    assert [path.name for path in tmp_path.iterdir()] == ["model.h5"]
    run("plot model.h5 --kind spectrograms -o t.png")
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_verify_goes_on_past_a_bad_file_and_fails(tmp_path, small_table):
    small_table.save("good.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "good.h5").read_bytes()[:-1])
    command = [sys.executable, "-m", "gaintables", "verify", "cut.h5", "good.h5", "--samples", "2"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert re.fullmatch(r"error: cut.h5: the checksum fails.*\n", result.stderr)
    assert "good.h5: midpoints: within" in result.stdout


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("build em-lsa --tolerance-db 1", "t.h5", b"gaintables sha256"),
        ("export em-lsa --budget-kb 16", "t.h", b"/* The em-lsa gain"),
        ("export bg1 --step-db 10 --xi-db -20 20", "t.csv", b"xi_db,gamma_db,gain\n-20,-40,0\n"),
        ("plot n-lsa bg2 --xi-db -5", "t.png", b"\x89PNG"),
        ("plot em-lsa --kind spectrograms", "t.pdf", b"%PDF"),
    ],
)
def test_an_existing_file_is_replaced_only_by_force(tmp_path, command, name, start):
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(gt.GaintablesError, match="force"):
        run(f"{command} -o {name}")
    assert (tmp_path / name).read_bytes() == b"mine"
    run(f"{command} -o {name} --force")
    assert (tmp_path / name).read_bytes().startswith(start)


def test_bench_times_new_data_in_each_call_and_sleeps_only_when_paced(monkeypatch):
    events, snrs = [], np.float32(np.random.default_rng(0).exponential(size=(2, benchmark.BINS)))
    monkeypatch.setattr(benchmark.time, "sleep", events.append)
    for pause in 0, 0.01:
        benchmark._median_time(lambda xi, gamma: events.append(xi[0]), snrs, 3, pause)
    assert len(set(events[:3])) == 3
    assert events[3::2] == [0.01] * 3


def test_bench_reports_errors_and_the_change_in_audio(small_binary):
    small_binary.save("binary.h5")
    lines = run("bench em-lsa binary.h5").output.splitlines()
    table, nearest, exact = (np.float64(re.findall(r"(\S+) dB", line[26:])) for line in lines[1:4])
    assert table[:2] == pytest.approx(gt.load("em-lsa").notes["worst_error_db"], rel=0.05)
    assert nearest[:2] == pytest.approx(1, rel=0.05)  # half a step, on a gain as steep as ξ
    assert exact.max() < 1e-9
    assert table[2] < -70 < -55 < nearest[2] < -30
    table, nearest = (float(re.findall(r"(\S+) %", line)[1]) for line in lines[5:7])
    assert table < 0.02 < nearest
