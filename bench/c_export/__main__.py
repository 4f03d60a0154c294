"""The exported C on a Cortex-M4F, and its speed beside the peers. Leave the computer idle meanwhile.

python -m bench.c_export                       both tables
python -m bench.c_export speed --methods FILE  one of them, for a model of your own
"""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gaintables as gt
from bench import peers
from bench.c_export.cortex import run_on_cortex
from bench.common import parser, print_table
from bench.speed.timing import noisy_speech, race
from gaintables.methods import METHODS, as_method, loaded
from gaintables.model import Model

SECONDS = 4
TABLE_BUDGET = 16_000  # bytes


def budget_for(method: str) -> int | None:
    return None if isinstance(loaded(as_method(method).table), Model) else TABLE_BUDGET


def cortex(audio: Path, methods: list[str], folder: Path) -> None:
    noisy, rows = np.int16(noisy_speech(audio, SECONDS).clip(-1, 1) * 32767), []
    for method in methods:
        run = run_on_cortex(method, noisy, 16_000, folder, budget_bytes=budget_for(method))
        expected = np.float64(gt.Enhancer(16_000, method=method).process(noisy))
        agreement = 10 * np.log10(np.sum(expected**2) / np.sum((expected - run.output) ** 2))
        figures = run.flash_bytes / 1e3, run.state_bytes / 1e3, run.stack_bytes / 1e3, run.instructions / 1e6
        rows.append([f"`{method}`", *(f"{figure:.1f}" for figure in figures), f"{agreement:.0f}"])
    header = (
        "Method",
        "Flash (kB)",
        "State (kB)",
        "Stack (kB)",
        "Million instructions a second",
        "Agreement (dB)",
    )
    print_table("On a Cortex-M4F, at 16 kHz", header, rows)


def speed(audio: Path, methods: list[str], folder: Path) -> None:
    """Each peer's loop over its own 10 ms frames is timed on audio that needs no resampling."""
    signals, rows = {rate: noisy_speech(audio, SECONDS, rate) for rate in (16_000, 48_000)}, []
    for method, rate in [*((method, 16_000) for method in methods), (methods[0], 48_000)]:
        ours, webrtc, rnnoise = race(
            _in_blocks(method, signals[rate], rate, folder / f"{len(rows)}.so"),
            partial(peers.webrtc, signals[rate], rate),
            partial(peers.rnnoise, signals[48_000], 48_000),
            rounds=5,
        )
        figures = f"{ours / SECONDS * 1e4:.2f}", f"{webrtc / ours:.1f}", f"{rnnoise / ours:.0f}"
        rows.append([f"`{method}`, {rate // 1000} kHz", *figures])
    header = "Method", "µs for 10 ms", "Times as fast as WebRTC", "As RNNoise"
    print_table("With gcc -O3 -march=native, in 10 ms blocks", header, rows)


def _in_blocks(method: str, noisy: np.ndarray, rate: int, library: Path) -> partial:
    gt.export(method, library.with_name("enh.h"), rate=rate, budget_bytes=budget_for(method))
    flags = "-O3", "-march=native", "-shared", "-fPIC", f"-I{library.parent}"
    subprocess.run(["gcc", *flags, Path(__file__).with_name("blocks.c"), "-o", library], check=True)
    enhance = ctypes.CDLL(library).enhance
    enhance.argtypes = [np.ctypeslib.ndpointer(np.float32)] * 2 + [ctypes.c_size_t] * 2
    return partial(enhance, noisy, np.empty_like(noisy), len(noisy), rate // 100)


SECTIONS = {"cortex": cortex, "speed": speed}

arguments = parser(__doc__, jobs=False)
arguments.add_argument("section", nargs="?", choices=SECTIONS)
shipped = [name for name in ("default", "light", "low-latency", "em-lsa") if name in METHODS]
arguments.add_argument("--methods", nargs="+", default=shipped)
options = arguments.parse_args()
for section in [options.section] if options.section else SECTIONS:
    with tempfile.TemporaryDirectory() as scratch:
        SECTIONS[section](options.audio, options.methods, Path(scratch))
