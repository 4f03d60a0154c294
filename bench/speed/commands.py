"""The command, as a whole process. It needs Linux and FFmpeg."""

import subprocess
import sys
import tempfile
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

        for rate in 48_000, 16_000:
            hour = wav(3600, rate)
            afftdn = "ffmpeg", "-y", "-i", hour, "-af", "afftdn", out
            ours, theirs = race(partial(run, *enhance(hour)), partial(run, *afftdn), rounds=3)
            yield Row(f"One hour, {rate // 1000} kHz WAV", ours, "s", "`ffmpeg -af afftdn`", theirs)
        long, short = (
            int(run(sys.executable, "-c", PEAK_KILOBYTES, *enhance(path))) for path in (hour, wav(60))
        )
        yield Row("Peak memory, one hour", long / 1e3, "MB", "One minute", short / 1e3)

        brief, imports = enhance(wav(3)), "import numba, h5py, soundfile, scipy.fft"
        ours, theirs = race(partial(run, *brief), partial(run, sys.executable, "-c", imports))
        yield Row("A 3 s file", ours, "s", f"`{imports}`", theirs)
        [first] = race(
            lambda: run("env", f"NUMBA_CACHE_DIR={tempfile.mkdtemp(dir=scratch)}", *brief), rounds=1
        )
        yield Row("The first run, compiling", first, "s")
