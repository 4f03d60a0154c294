"""The short-time Fourier transform (STFT) of one frame, or its DCT counterpart."""

import numpy as np

from gaintables.runtime import fft
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.fft import MARGIN, Fft
from gaintables.runtime.internals.compiling import inlined, shared, viewing
from gaintables.runtime.internals.lanes import Floats, padded
from gaintables.runtime.internals.structs import Matrix, Struct, Vector

DFT, DCT2, DCT3 = range(3)
_HALF = np.float32(0.5)


class Stft(Struct, frozen=True):
    """Lengths are in samples. Both directions are orthonormal.

    A spectrum is a row of `spectrum_size` floats, which `parts_of` divides.
    """

    rate: float  # Hz
    hop: int
    size: int  # of the transform
    bins: int
    width: int  # the bins, padded to whole vectors
    transform: int
    # Zeros follow both in memory, up to a whole vector.
    analysis_window: Vector
    synthesis_window: Vector  # for the end of the frame; holds the overlap-add's normalisation

    fft: Fft
    dct_rotations: Matrix  # √2·cos and √2·sin of πk/2N
    frame_size: int
    spectrum_size: int
    scratch_size: int

    def __init__(self, rate: float, hop: int, size: int, transform: int, *windows: Floats) -> None:
        bins, real_fft = size // 2 + 1 if transform == DFT else size, Fft(size)
        width, frame_size = padded(bins), padded(size) + 2 * MARGIN
        angles = np.pi * np.arange(0 if transform == DFT else size // 2 + 1) / (2 * size)
        analysis, synthesis = (aligned_zeros(len(window) + MARGIN)[: len(window)] for window in windows)
        analysis[:], synthesis[:] = windows
        super().__init__(
            rate=rate,
            hop=hop,
            size=size,
            bins=bins,
            width=width,
            transform=transform,
            analysis_window=analysis,
            synthesis_window=synthesis,
            fft=real_fft,
            dct_rotations=(np.sqrt(2) * np.array([np.cos(angles), np.sin(angles)])).astype(np.float32),
            frame_size=frame_size,
            spectrum_size=2 * width + 3 * MARGIN,
            scratch_size=real_fft.scratch_size + (0 if transform == DFT else 3 * frame_size),
        )

    def parts_of(self, spectra: Floats) -> tuple[Floats, Floats]:
        """`parts_of` for Python, and for rows of spectra."""
        real, imag = parts_of.py_func(self, spectra.T)
        return real.T, imag.T


@viewing
def parts_of(stft: Stft, spectrum: Floats) -> tuple[Floats, Floats]:
    """The real and the imaginary parts, in whole vectors. The DCT's imaginary parts are empty."""
    imag_at, imag_width = 2 * MARGIN + stft.width, stft.width if stft.transform == DFT else 0
    return spectrum[MARGIN : MARGIN + stft.width], spectrum[imag_at : imag_at + imag_width]


@inlined
def forward(stft: Stft, frame: Floats, spectrum: Floats, scratch: Floats) -> None:
    real, imag = parts_of(stft, spectrum)
    if stft.transform == DFT:
        fft.forward(stft.fft, frame, real, imag, scratch)
    else:
        _dct(stft, stft.transform == DCT2, frame, real, scratch)


@inlined
def inverse(stft: Stft, spectrum: Floats, frame: Floats, scratch: Floats) -> None:
    real, imag = parts_of(stft, spectrum)
    if stft.transform == DFT:
        fft.inverse(stft.fft, real, imag, frame, scratch)
    else:
        _dct(stft, stft.transform != DCT2, real, frame, scratch)


@shared
def _dct(stft: Stft, is_type_2: bool, source: Floats, target: Floats, scratch: Floats) -> None:
    """Type II, or its inverse, type III, by the FFT of the even samples and then the odd ones backwards
    (Makhoul 1980)."""
    size, half, cos, sin = stft.size, stft.size // 2, stft.dct_rotations[0], stft.dct_rotations[1]
    folded = scratch[stft.fft.scratch_size :]
    real, imag = folded[stft.frame_size :], folded[2 * stft.frame_size :]
    if is_type_2:
        for n in range(half):
            folded[n], folded[np.uintp(size - 1 - n)] = source[2 * n], source[2 * n + 1]
        fft.forward(stft.fft, folded, real, imag, scratch)
        for k in range(half):
            target[k + 1] = cos[k + 1] * real[k + 1] + sin[k + 1] * imag[k + 1]
        for k in range(half):
            target[np.uintp(size - 1 - k)] = sin[k + 1] * real[k + 1] - cos[k + 1] * imag[k + 1]
        target[0] = real[0]
    else:
        for k in range(half):
            low, high = source[k + 1] * _HALF, source[np.uintp(size - 1 - k)] * _HALF
            real[k + 1], imag[k + 1] = (
                cos[k + 1] * low + sin[k + 1] * high,
                sin[k + 1] * low - cos[k + 1] * high,
            )
        real[0] = source[0]
        fft.inverse(stft.fft, real, imag, folded, scratch)
        for n in range(half):
            target[2 * n], target[2 * n + 1] = folded[n], folded[np.uintp(size - 1 - n)]
