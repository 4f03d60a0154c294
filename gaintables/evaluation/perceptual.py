"""PESQ, STOI and ESTOI from their packages, kept from the input on which those crash or make up a score."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError, import_extra
from gaintables.evaluation.measures import comparable
from gaintables.files.corpora import resample

WIDE_BAND_RATE = 16000
NARROW_BAND_RATE = 8000

# The reference code writes past the end of its arrays at the 51st utterance. An utterance and the pause
# after it take at least 0.388 s, so this much, with the 0.6 s that the code adds, cannot hold so many.
PESQ_MAX_SECONDS = 18
PAUSE_DB = -40  # a piece this far below the strongest holds no speech, though PESQ would amplify and score it

STOI_RATE = 10000
STOI_FRAME = 256
STOI_FRAMES_NEEDED = 30


def pesq(clean: ArrayLike, estimate: ArrayLike, rate: int) -> float:
    """PESQ as MOS-LQO: wide-band (P.862.2) from 16 kHz up, narrow-band (P.862.1) below.

    Past 18 s, this is the mean over those of the signal's equal pieces that hold speech.
    """
    package = import_extra("pesq", "evaluate")
    band, pesq_rate = ("wb", WIDE_BAND_RATE) if rate >= WIDE_BAND_RATE else ("nb", NARROW_BAND_RATE)
    clean, estimate = (resample(signal, rate, pesq_rate) for signal in comparable(clean, estimate))
    if len(clean) < pesq_rate / 4:
        raise GaintablesError("PESQ needs at least 0.25 s")

    count = math.ceil(len(clean) / (PESQ_MAX_SECONDS * pesq_rate))
    pieces = list(zip(np.array_split(clean, count), np.array_split(estimate, count), strict=True))
    pause_power = max(reference.var() for reference, _ in pieces) * 10 ** (PAUSE_DB / 10)
    scores = []
    for reference, degraded in pieces:
        if reference.var() <= pause_power:
            continue
        score = package.pesq(pesq_rate, reference, degraded, band, package.PesqError.RETURN_VALUES)
        if score == package.PesqError.NO_UTTERANCES_DETECTED:
            continue
        if not score > 0:  # NaN from dividing by the level of silence, or an error code
            raise GaintablesError(f"PESQ returns {score}; is the signal silent?")
        scores.append(score)
    if not scores:
        raise GaintablesError("PESQ finds no utterance in the clean signal")
    return float(np.mean(scores))


def stoi(clean: ArrayLike, estimate: ArrayLike, rate: int, extended: bool = False) -> float:
    """Short-time objective intelligibility, at most 1; `extended` gives ESTOI (Jensen and Taal 2016)."""
    package = import_extra("pystoi", "evaluate")
    clean, estimate = comparable(clean, estimate)
    if rate != STOI_RATE:
        clean, estimate = (
            package.utils.resample_oct(signal, STOI_RATE, rate) for signal in (clean, estimate)
        )

    # With too few frames left after its own removal of silence, pystoi returns 1e-5 as if it were a score.
    hop = STOI_FRAME // 2
    too_few = STOI_FRAME + (STOI_FRAMES_NEEDED - 1) * hop
    if (
        len(clean) <= too_few
        or len(package.utils.remove_silent_frames(clean, clean, 40, STOI_FRAME, hop)[0]) <= too_few
    ):
        raise GaintablesError("STOI needs at least 0.4 s of speech")
    return float(package.stoi(clean, estimate, STOI_RATE, extended))
