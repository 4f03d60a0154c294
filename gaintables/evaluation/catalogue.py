"""The measures that an evaluation can be asked for: by name, or as a function."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from gaintables.errors import GaintablesError, import_extra
from gaintables.evaluation import measures, perceptual, spectral
from gaintables.evaluation.dnsmos import dnsmos
from gaintables.evaluation.trials import Output, Recording

# The clean signal (None where none is known), the output and their rate in Hz. Higher is better.
MeasureFunction = Callable[[np.ndarray | None, np.ndarray, int], float]
Measures = str | MeasureFunction | Iterable[str | MeasureFunction] | Mapping[str, str | MeasureFunction]


class Measure(NamedTuple):
    title: str
    score: Callable[[Recording, Output], float]
    decimals: int
    sign: int = 1  # -1 where lower is better
    packages: tuple[str, ...] = ()
    extra: str = "evaluate"  # which brings the packages
    needs_clean: bool = True


def _of_audio(measure: Callable[..., float]) -> Callable[[Recording, Output], float]:
    return lambda recording, output: measure(recording.clean, output.audio, recording.rate)


def _si_sdr(recording: Recording, output: Output) -> float:
    return measures.si_sdr(recording.clean, output.audio)


def _phase_deviation(recording: Recording, output: Output) -> float:
    return spectral.phase_deviation(recording.clean, output.audio, recording.noisy, recording.rate)


def _polarity(recording: Recording, output: Output) -> float:
    """A DCT system is scored on the signs that it chose (Shi et al. Fig. 5), any other on its audio."""
    if output.dct_coefficients is None:
        return spectral.polarity_accuracy(recording.clean, output.audio, recording.rate)
    return spectral.coefficient_polarity_accuracy(*output.dct_coefficients())


def _dnsmos(rating: str) -> Measure:
    return Measure(
        f"DNSMOS {rating.upper()}",
        lambda recording, output: getattr(dnsmos(output.audio, recording.rate), rating),
        3,
        packages=("onnxruntime", "speechmos"),
        extra="dnsmos",
        needs_clean=False,
    )


MEASURES = {
    "pesq": Measure("PESQ", _of_audio(perceptual.pesq), 3, packages=("pesq",)),
    "stoi": Measure("STOI", _of_audio(perceptual.stoi), 3, packages=("pystoi",)),
    "estoi": Measure("ESTOI", _of_audio(partial(perceptual.stoi, extended=True)), 3, packages=("pystoi",)),
    "segsnr": Measure("Segmental SNR, dB", _of_audio(measures.segmental_snr), 2),
    "si-sdr": Measure("SI-SDR, dB", _si_sdr, 2),
    "phase-deviation": Measure("Phase deviation", _phase_deviation, 3, sign=-1),
    "d-magn": Measure("D_magn, dB", _of_audio(spectral.magnitude_distortion), 2, sign=-1),
    "polarity": Measure("Polarity accuracy, %", _polarity, 1),
    "dnsmos": _dnsmos("ovrl"),
    "dnsmos-sig": _dnsmos("sig"),
    "dnsmos-bak": _dnsmos("bak"),
}
DEFAULT_MEASURES = ("pesq", "stoi", "segsnr", "si-sdr", "phase-deviation", "d-magn", "polarity")


def labelled_measures(measures: Measures | None, has_clean: bool) -> dict[str, Measure]:
    """The measures by label. What is wrong with one is refused here, before any work."""
    if measures is None:
        measures = DEFAULT_MEASURES if has_clean else "dnsmos"
    if isinstance(measures, str) or callable(measures):
        measures = [measures]
    if not isinstance(measures, Mapping):
        given = list(dict.fromkeys(measures))
        measures = {str(getattr(measure, "__name__", measure)): measure for measure in given}
        if len(measures) < len(given):
            raise GaintablesError("two measures have the same name; label them in a dict")
    if not measures:
        raise GaintablesError(f"choose measures from {', '.join(MEASURES)}")
    return {label: _measure(label, measure, has_clean) for label, measure in measures.items()}


def _measure(label: str, given: str | MeasureFunction, has_clean: bool) -> Measure:
    if callable(given):
        return Measure(label, partial(_call, given), 3, needs_clean=False)
    if given not in MEASURES:
        raise GaintablesError(f"choose measures from {', '.join(MEASURES)}, not {given!r}")
    measure = MEASURES[given]
    if measure.needs_clean and not has_clean:
        raise GaintablesError(f"{given} needs the clean speech; give that too, or choose dnsmos")
    for package in measure.packages:
        import_extra(package, measure.extra)
    return measure


def _call(function: MeasureFunction, recording: Recording, output: Output) -> float:
    clean = recording.clean.copy() if recording.has_clean else None  # it may work in place
    score = float(function(clean, output.audio.copy(), recording.rate))
    if not math.isfinite(score):
        raise GaintablesError(f"it returned {score}")
    return score
