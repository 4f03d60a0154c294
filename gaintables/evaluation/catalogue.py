"""The measures that an evaluation can be asked for by name."""

from collections.abc import Callable
from typing import NamedTuple

from gaintables.evaluation import measures, perceptual, spectral
from gaintables.evaluation.dnsmos import dnsmos
from gaintables.evaluation.trials import Output, Recording


class Measure(NamedTuple):
    title: str
    score: Callable[[Recording, Output], float]
    decimals: int
    sign: int = 1  # -1 where lower is better
    packages: tuple[str, ...] = ()
    extra: str = "evaluate"  # which brings the packages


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
    )


MEASURES = {
    "pesq": Measure("PESQ", _of_audio(perceptual.pesq), 3, packages=("pesq",)),
    "stoi": Measure("STOI", _of_audio(perceptual.stoi), 3, packages=("pystoi",)),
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
