import os
import re
import signal
import socket
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import gaintables as gt
from gaintables.cli import app
from gaintables.cli.cluster import executor_at
from gaintables.demo import clip
from gaintables.methods import METHODS
from gaintables.storage.opening import locate
from tests.files.support import (
    RATE,
    assert_within_a_step,
    names,
    noisy,
    read_int16,
    run,
    start,
    wait_until,
    write,
)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_enhance_passes_its_options_on(tmp_path):
    audio, noise, table = noisy(channels=2), noisy(4000, seed=3), locate("l-lsa")
    (target := tmp_path / "b.wav").touch()
    options = ["--method", table, "--max-attenuation-db", 7, "--link-channels", "--force"]
    invoke(
        "enhance",
        write(tmp_path / "a.wav", audio),
        target,
        *options,
        "--noise",
        write(tmp_path / "n.wav", noise),
    )
    expected = gt.enhance(audio, RATE, table, max_attenuation_db=7, link_channels=True, noise=noise)
    assert_within_a_step(read_int16(target), expected)


@pytest.mark.parametrize(
    ("tracker", "method", "source"), [("fixed", None, "in"), ("minimum-statistics", "cg-mmse", "in/a.wav")]
)
def test_tracker_replaces_the_methods_own(tmp_path, tracker, method, source):
    write(tmp_path / "in/a.wav")
    (tmp_path / "out").mkdir()
    options = ["--tracker", tracker, "--noise", "0:0.25", *(["-m", method] if method else [])]
    invoke("enhance", tmp_path / source, tmp_path / source.replace("in", "out"), *options)
    chosen = replace(METHODS[method or "em-lsa"], tracker=tracker)
    expected = gt.enhance(noisy(), RATE, chosen, noise=noisy()[:4000])
    assert_within_a_step(read_int16(tmp_path / "out/a.wav"), expected)


def test_bit_rate_and_range_of_noise_reach_a_folder(tmp_path):
    source = write(tmp_path / "in/a.mp3", noisy(4 * RATE))
    invoke(
        "enhance", source.parent, tmp_path / "out", "--bit-rate-kbps", 128, "--noise", "0:0.2", "-m", "em-lsa"
    )
    assert (tmp_path / "out/a.mp3").stat().st_size == pytest.approx(4 * 16_000, rel=0.05)
    gt.enhance_file(source, tmp_path / "b.mp3", "em-lsa", noise="0:0.2", bit_rate_kbps=128)
    assert (tmp_path / "out/a.mp3").read_bytes() == (tmp_path / "b.mp3").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.wav", "b.wav", "--method", "best"], "low-latency"),
        (["a.wav", "b.wav", "--raw", "s17"], "s16le"),
        (["a.wav", "b.wav", "--rate", "8000"], "raw"),
        (["a.wav", "b.wav", "--scheduler", "anywhere"], "not a folder"),
        (["a.wav", "b.wav", "--track", "2"], "no track 2"),
        (["a.wav", "b.mp3", "--bit-rate-kbps", "128000"], "in kbit/s"),
        (["a.wav", "b.wav", "--tracker", "best"], "minimum-statistics"),
        ([".", "out", "--tracker", "fixed"], "give one as"),
        (["a.wav", "."], "is a folder"),
        ([".", "a.wav"], "not a folder"),
        ([".", "-"], "one file at a time"),
    ],
)
def test_mistaken_arguments(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write(tmp_path / "a.wav").parent)
    with pytest.raises(gt.GaintablesError, match=message):
        invoke("enhance", *arguments)
    assert names(tmp_path) == ["a.wav"]


def test_error_and_warning_are_one_line_each(tmp_path):
    result = run("enhance", tmp_path / "no\nsuch [file].wav", tmp_path / "b.wav")
    assert result.returncode == 1
    assert result.stderr == f"error: {tmp_path}/no\\nsuch [file].wav: No such file or directory\n"
    os.truncate(write(tmp_path / "a.wav"), 44 + RATE)
    result = run("enhance", tmp_path / "a.wav", tmp_path / "b.wav")
    assert result.returncode == 0
    assert re.fullmatch(r"warning: .*a\.wav is cut off.* 0\.50 s .*\n", result.stderr)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_signal_while_writing_keeps_the_old_file(tmp_path, ending):
    (target := tmp_path / "b.flac").write_bytes(b"old")
    with start("enhance", "-", target, "--rate", RATE, "--force") as process:
        process.stdin.write(noisy(3 * RATE).tobytes())
        process.stdin.flush()
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".*.part")))
        process.send_signal(ending)
        assert process.stderr.read() == b""
    assert process.returncode != 0
    assert target.read_bytes() == b"old"
    assert ending == signal.SIGKILL or names(tmp_path) == ["b.flac"]


def test_scheduler_that_does_not_answer():
    pytest.importorskip("distributed")
    import dask

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(gt.GaintablesError, match="no Dask scheduler"), executor_at(address):
            pass


def test_missing_extras_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(gt.GaintablesError, match=r"\[cluster\]"), executor_at("unused"):
        pass
    with pytest.raises(gt.GaintablesError, match=r"\[live\]"):
        invoke("live")


def test_demo_prints_what_its_files_show_and_spares_other_files(tmp_path):
    (tmp_path / "demo-after.wav").write_bytes(b"mine")
    for _ in range(2):
        printed = invoke("demo", tmp_path).output
    assert names(tmp_path) == ["demo-after.wav", "demo2-after.wav", "demo2-before.wav"]
    assert (tmp_path / "demo-after.wav").read_bytes() == b"mine"
    assert "synthetic" in printed

    clean, _, rate = clip()
    assert rate == RATE
    scores = []
    for when in "before", "after":
        correlation = np.corrcoef(clean, soundfile.read(tmp_path / f"demo2-{when}.wav")[0])[0, 1]
        scores.append(10 * np.log10(correlation**2 / (1 - correlation**2)))
    shown = re.search(r"SI-SDR +(\S+) dB before, +(\S+) dB after", printed).groups()
    assert list(map(float, shown)) == pytest.approx(scores, abs=0.1)
    assert scores[1] > scores[0] + 3


def test_first_run_says_that_it_compiles(tmp_path):
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with start("enhance", write(tmp_path / "a.wav"), tmp_path / "b.wav", env=empty_cache) as process:
        first_line = process.stderr.readline()
        process.kill()
    assert first_line.startswith(b"Compiling")
