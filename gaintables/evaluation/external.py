"""Other people's systems, as a function or a folder of outputs, and the checks on what they give."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gaintables.errors import GaintablesError
from gaintables.evaluation.trials import Output, Recording, System, matches
from gaintables.files.corpora import File, read_mono, resample

MAX_LENGTH_GAP = 0.1  # seconds; many programs drop their last partial frame, or pad it
MAX_LAG = 0.00025  # seconds; allows for the group delay of a mild filter
MIN_PEAK_TO_RMS = 15  # of a correlation; a lower peak may be chance


@dataclass(frozen=True)
class OutputFolder:
    """Files that another program made from the noisy ones."""

    name: str
    files: list[File]

    def systems(self, noisy: Sequence[File]) -> list[System]:
        """For each noisy file, a system that reads its output."""
        outputs = defaultdict(list)
        for output, source in matches(self.files, noisy).items():
            outputs[source].append(output)
        if not outputs:
            raise GaintablesError(
                f"no file in {self.name} is named after a noisy one; "
                f"call the output of {noisy[0].name} the same, or add a suffix such as _enhanced"
            )
        return [partial(_read, _best_named(outputs[source], source)) for source in noisy]


def call(function: Callable[[np.ndarray, int], ArrayLike], recording: Recording) -> Output:
    audio = np.asarray(function(recording.noisy.copy(), recording.rate))  # it may work in place
    if audio.shape != recording.noisy.shape or audio.dtype.kind != "f":
        raise GaintablesError(
            f"it returned {audio.dtype} of shape {audio.shape}, not floats of shape {recording.noisy.shape}"
        )
    if not np.isfinite(audio).all():
        raise GaintablesError("it returned NaN or infinity")
    _refuse_lag(audio, recording)
    return Output(audio)


def find_lag(output: np.ndarray, source: np.ndarray) -> int:
    """The samples by which `output` is later than `source`, or 0 if their waveforms are unrelated."""
    from scipy.fft import irfft, next_fast_len, rfft

    size = next_fast_len(len(output) + len(source), real=True)
    cross = rfft(np.float64(output), size) * rfft(np.float64(source), size).conj()
    magnitude = np.abs(cross)
    if not magnitude.any():
        return 0
    # GCC-PHAT, so that the pitch period makes no rival peaks. The floor keeps empty bands from voting.
    correlation = np.abs(irfft(cross / (magnitude + 0.01 * magnitude.mean()), size))
    peak = int(correlation.argmax())
    if correlation[peak] < MIN_PEAK_TO_RMS * np.sqrt(np.mean(correlation**2)):
        return 0
    return peak if peak < len(output) else peak - size


def _best_named(outputs: list[File], source: File) -> list[File]:
    """Beside a.wav itself, a_2.wav is the output of some other recording."""
    return [file for file in outputs if file.path.stem == source.path.stem] or outputs


def _read(files: list[File], recording: Recording) -> Output:
    if len(files) != 1:
        names = " and ".join(file.name for file in files)
        raise GaintablesError(f"{names} have its name; keep one" if files else "no output has its name")
    audio = resample(*read_mono(files[0].path), recording.rate)
    _refuse_lag(audio, recording)
    gap = len(recording.noisy) - len(audio)
    if abs(gap) > MAX_LENGTH_GAP * recording.rate:
        raise GaintablesError(
            f"{files[0].name} is {abs(gap) / recording.rate:.2f} s {'shorter' if gap > 0 else 'longer'} "
            "than the noisy file; make it again"
        )
    return Output(np.pad(audio, (0, max(gap, 0)))[: len(recording.noisy)])


def _refuse_lag(audio: np.ndarray, recording: Recording) -> None:
    """A lag ruins the scores against a clean signal, and does not matter without one."""
    lag = find_lag(audio, recording.noisy) if recording.has_clean else 0
    if abs(lag) > MAX_LAG * recording.rate:
        raise GaintablesError(
            f"its output is {1000 * abs(lag) / recording.rate:.1f} ms {'late' if lag > 0 else 'early'} "
            f"({abs(lag)} samples at {recording.rate} Hz); align it with its input"
        )
