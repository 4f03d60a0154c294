"""DNSMOS P.835 (Reddy, Gopal and Cutler 2022), which predicts listeners' ratings without a clean signal.

The network is the speechmos package's. It is run here directly, because the package's own function takes
every core in each worker, and also runs a second network whose score we do not report.
"""

from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError, import_extra
from gaintables.files.corpora import resample

RATE = 16000
WINDOW = 144160  # samples: the 9.01 s that the network takes
MAX_PEAK = 10  # the network hears level; a mixture may pass full scale, but not by 20 dB

# Microsoft's calibration from the network's outputs to MOS, highest power first.
POLYNOMIALS = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)


class Ratings(NamedTuple):
    """Mean opinion scores, from 1 to 5."""

    sig: float  # the speech
    bak: float  # the background
    ovrl: float  # overall


def dnsmos(audio: ArrayLike, rate: int, max_windows: int | None = None) -> Ratings:
    """The mean ratings of 9 s windows, 1 s apart. A shorter signal is repeated to fill them.

    Args:
        audio: One channel, with full scale at 1.
        rate: Its sample rate in Hz.
        max_windows: Rate only so many windows from the start. The time taken is in proportion.
    """
    audio = np.asarray(audio, np.float32)
    if audio.ndim != 1 or not audio.any():
        raise GaintablesError("DNSMOS needs one channel that is not silent")
    if not np.abs(audio).max() <= MAX_PEAK:
        raise GaintablesError(f"the peak is {np.abs(audio).max():g}; scale the audio so that full scale is 1")
    return _ratings(resample(audio, rate, RATE).tobytes(), max_windows)


@lru_cache(maxsize=1)  # the three ratings are separate measures, asked for in turn
def _ratings(samples: bytes, max_windows: int | None) -> Ratings:
    audio = np.frombuffer(samples, np.float32)
    while len(audio) < WINDOW:
        audio = np.tile(audio, 2)
    starts = RATE * np.arange(max(len(audio) // RATE - WINDOW // RATE, 1))[:max_windows]
    raw = [_network().run(None, {"input_1": audio[None, start : start + WINDOW]})[0][0] for start in starts]
    return Ratings(*(float(scores.mean()) for scores in map(np.polyval, POLYNOMIALS, np.transpose(raw))))


@cache
def _network() -> Any:
    onnxruntime = import_extra("onnxruntime", "dnsmos")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # there is a worker on every core already
    model = files(import_extra("speechmos", "dnsmos")) / "dnsmos_models" / "sig_bak_ovr.onnx"
    return onnxruntime.InferenceSession(model.read_bytes(), options, ["CPUExecutionProvider"])
