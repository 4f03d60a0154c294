"""The exported C where it is meant to run: a microcontroller, and an audio host."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import gaintables as gt
from bench.c_export.cortex import run_on_cortex
from gaintables.fitting import recipe
from gaintables.methods import METHODS
from tests.exporting.support import require
from tests.signals import RATE, agreement_db, hiss, noisy_speech, speech

ROOT = Path(__file__).parents[2]


def test_light_fits_a_cortex_m4f(tmp_path):
    """QEMU counts instructions exactly, so this does not depend on the computer's speed."""
    require("arm-none-eabi-gcc", "qemu-system-arm")
    method = METHODS.get("light") or recipe.starting_model(recipe.SMALL, 0.032, 0.016, None)
    noisy = np.int16(noisy_speech(1.6) * 2**15)
    run = run_on_cortex(method, noisy, RATE, tmp_path)
    assert agreement_db(gt.Enhancer(RATE, method=method).process(noisy), run.output) > 70
    assert run.flash_bytes <= 128_000
    assert run.state_bytes + run.stack_bytes <= 16_000
    assert run.instructions <= 15e6

    def stated(pattern):
        return float(re.search(pattern, (tmp_path / "enh.h").read_text())[1])

    assert stated(r"RAM: (\d+)") == run.state_bytes
    assert run.flash_bytes - stated(r"Flash: (\d+)") == pytest.approx(1000 * stated(r"(\d+) kB of"), rel=0.4)
    assert 0.4 < 1e6 * stated(r"about (\S+) million") / run.instructions < 1


def test_the_plug_in_runs_in_ffmpeg_by_the_manuals_commands(tmp_path):
    require("cc", "ffmpeg", "analyseplugin")
    clean = speech(48_000)[:72_000]
    noisy = clean + hiss(1.5, 48_000)
    soundfile.write(tmp_path / "noisy.wav", noisy, 48_000, "FLOAT")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs/c-export.md").read_text("utf-8")
    commands = next(block for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "ffmpeg" in block)
    command = f'gaintables() {{ "{sys.executable}" -m gaintables "$@"; }}\n{commands}'
    subprocess.run(["bash", "-ec", command], cwd=tmp_path, env=os.environ | {"PYTHONPATH": ROOT}, check=True)

    # FFmpeg removes the delay that the plug-in reports.
    out, _ = soundfile.read(tmp_path / "clean.wav")
    assert agreement_db(gt.enhance(noisy, 48_000, max_attenuation_db=20), out) > 60

    ports = subprocess.check_output(["analyseplugin", tmp_path / "gaintables_ladspa.so"], text=True)
    assert f"default {METHODS['default'].max_attenuation_db:g}\n" in ports
    wrong_rate = "ffmpeg -v error -f lavfi -i sine=r=16000:d=1 -af ladspa=./gaintables_ladspa.so:gaintables"
    refused = subprocess.run([*wrong_rate.split(), "-f", "null", "-"], cwd=tmp_path, capture_output=True)
    assert b"Could not instantiate" in refused.stderr
