"""The command, as a whole process. It needs Linux and FFmpeg."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import soundfile

from bench.speed.timing import Row, noisy_speech, race

# A child's peak memory starts from its parent's, so a small parent measures it.
PEAK_KILOBYTES = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run(*command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def rows(audio) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.wav")

        def wav(seconds, rate=16_000):
            soundfile.write(
                path := Path(scratch, f"{seconds}-{rate}.wav"), noisy_speech(audio, seconds, rate), rate
            )
            return path

        def enhance(path):
            return sys.executable, "-m", "gaintables", "enhance", path, out, "--force"

        long, short = wav(600, 48_000), wav(3)
        afftdn = "ffmpeg", "-y", "-i", long, "-af", "afftdn", out
        ours, theirs = race(partial(run, *enhance(long)), partial(run, *afftdn), rounds=3)
        yield Row("Ten minutes, 48 kHz WAV", ours, "s", "`ffmpeg -af afftdn`", theirs)
        peaks = [
            int(run(sys.executable, "-c", PEAK_KILOBYTES, *enhance(path))) / 1e3 for path in (long, short)
        ]
        yield Row("Peak memory, ten minutes", peaks[0], "MB", "A 3 s file", peaks[1])
        yield Row("A 3 s file", *race(partial(run, *enhance(short)), rounds=3), "s")
        start = time.perf_counter()
        run("env", f"NUMBA_CACHE_DIR={scratch}", *enhance(short))
        yield Row("The first run, compiling", time.perf_counter() - start, "s")
