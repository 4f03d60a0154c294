"""The short-time Fourier transform (STFT), or its DCT counterpart, over a batch of frames."""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype

from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import WIDTH, Floats, padded
from gaintables.runtime.internals.structs import ComplexMatrix, Matrix, Struct, Vector
from gaintables.runtime.internals.transforms import BATCH, MAX_LONE_DFT, dct, inverse_real_fft, real_fft

DFT, DCT2, DCT3 = range(3)

# What goes with a frame from analysis to synthesis.
TAG = np.dtype(
    [
        ("position", np.int64),  # in the caller's array, of the first sample that the frame finishes
        ("length", np.int32),  # of the finished samples that the call has room for
        ("slot", np.int32),  # the channel's
        ("is_silent", np.int32),  # its newest hop
        ("coverage", np.float32),  # see `silence.frame_coverage`
        # The DC offset that was taken from a span of the newest hop, and its gain at the hop's two ends.
        ("offset", np.float32),
        ("offset_start", np.int32),
        ("offset_end", np.int32),
        ("first_gain", np.float32),
        ("last_gain", np.float32),
    ],
    align=True,
)


class Stft(Struct, frozen=True):
    """Lengths are in samples. Both directions are orthonormal."""

    rate: float  # Hz
    hop: int
    size: int  # of the transform
    bins: int
    width: int  # the bins, padded to whole vectors
    transform: int
    # Zeros follow both windows in memory, up to a whole vector.
    analysis_window: Vector
    synthesis_window: Vector  # for the end of the frame; holds the overlap-add's normalisation

    def __init__(self, rate: float, hop: int, size: int, transform: int, *windows: Floats) -> None:
        bins = size // 2 + 1 if transform == DFT else size
        analysis, synthesis = (aligned_zeros(len(window) + WIDTH)[: len(window)] for window in windows)
        analysis[:], synthesis[:] = windows
        super().__init__(
            rate=rate,
            hop=hop,
            size=size,
            bins=bins,
            width=padded(bins),
            transform=transform,
            analysis_window=analysis,
            synthesis_window=synthesis,
        )


class Batch(Struct):
    """Scratch space, with a row for each frame."""

    frames: Matrix
    spectra: Matrix  # the DFT's are pairs of real and imaginary parts
    complex_spectra: ComplexMatrix  # the same memory
    hops: Matrix  # the newest of each frame, or no rows if the estimator does not need them
    tags: Annotated[np.ndarray, from_dtype(TAG)[::1]]

    def __init__(self, stft: Stft, rows: int, keeps_hops: bool = False) -> None:
        spectra = aligned_zeros(rows, stft.width * (2 if stft.transform == DFT else 1))
        super().__init__(
            frames=aligned_zeros(
                rows, padded(stft.size) + 16
            ),  # rows 2**n bytes apart would share cache sets
            spectra=spectra,
            complex_spectra=spectra.view(np.complex64),
            hops=aligned_zeros(rows if keeps_hops else 0, padded(stft.hop)),
            tags=np.zeros(rows, TAG),
        )


@compiled
def transform(stft: Stft, batch: Batch, rows: int, forward: bool) -> None:
    """The first `rows` frames to spectra, or back."""
    frames, spectra, complex_spectra = batch.frames, batch.spectra, batch.complex_spectra
    bins, size = stft.bins, stft.size
    # A one-dimensional call skips a microsecond of set-up.
    lone = rows % BATCH if stft.transform != DFT or size <= MAX_LONE_DFT else 0
    for row in range(lone):
        _call_library(stft, frames[row, :size], spectra[row, :bins], complex_spectra[row, :bins], forward)
    if rows > lone:
        rest = slice(lone, rows)
        _call_library(stft, frames[rest, :size], spectra[rest, :bins], complex_spectra[rest, :bins], forward)


@inlined
def _call_library(stft: Stft, frames: Any, spectra: Any, complex_spectra: Any, forward: bool) -> None:
    if stft.transform != DFT:
        source, target = (frames, spectra) if forward else (spectra, frames)
        dct(source, target, 2 if forward == (stft.transform == DCT2) else 3)
    elif forward:
        real_fft(frames, complex_spectra)
    else:
        inverse_real_fft(complex_spectra, frames)
