"""Signals, files and processes for the tests of files, pipes and folders."""

import json
import shutil
import subprocess
import sys
import time
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest
import soundfile

import gaintables

RATE = 16_000
COMMAND = [sys.executable, "-m", "gaintables"]
CHECKOUT = Path(gaintables.__file__).parents[1]


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def noisy(length=RATE, channels=1, seed=0):
    """Tone bursts in white noise, as int16."""
    index = np.arange(length)[:, None]
    bursts = 8000 * np.sin(0.1 * index * (1 + np.arange(channels))) * (index % 6000 > 4000)
    audio = (bursts + np.random.default_rng(seed).normal(0, 600, (length, channels))).astype(np.int16)
    return audio[:, 0] if channels == 1 else audio


def write(path, audio=None, subtype=None, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    audio = noisy() if audio is None else audio
    is_float_file = subtype in ("FLOAT", "DOUBLE") and audio.dtype == np.int16
    soundfile.write(path, audio / 32768 if is_float_file else audio, rate, subtype, **options)
    return path


def read_int16(path):
    return soundfile.read(path, dtype="int16")[0]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def agreement_db(expected, actual):
    assert expected.shape == actual.shape
    expected = expected.astype(float)
    return 10 * np.log10((np.sum(expected**2) + 1e-20) / (np.sum((expected - actual) ** 2) + 1e-30))


def assert_within_a_step(actual, expected):
    """Block sizes may change the last bit of the floats, and with it a rounding."""
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(int) - expected).max(initial=0) <= 1


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def decoded(path, channels=1, *options):
    """The samples that ffmpeg finds, as floats."""
    samples = np.frombuffer(ffmpeg("-i", path, *options, "-f", "f32le", "-"), "<f4")
    return samples if channels == 1 else samples.reshape(-1, channels)


def probe(path):
    """What ffprobe finds. It runs once for each content, since starting it is most of a test's time."""
    return _probe(path, path.read_bytes())


@lru_cache(4)
def _probe(path, content):
    sections = [f"-show_{name}" for name in ("format", "streams", "chapters", "packets")]
    command = ["ffprobe", "-v", "error", "-of", "json", *sections, "-show_data_hash", "md5", path]
    return json.loads(subprocess.check_output(command))


def start(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **(pipes | {"cwd": CHECKOUT} | options))


def run(*arguments, feed=b"", **options):
    with start(*arguments, **options) as process:
        out, err = process.communicate(feed, timeout=180)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err.decode())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
