"""The short-time Fourier transform (STFT), or its DCT counterpart, over a batch of frames."""

from typing import Annotated, Any

import numpy as np
import rocket_fft
from numba import from_dtype

from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import padded
from gaintables.runtime.internals.structs import ComplexMatrix, Matrix, Struct, Vector

DFT, DCT2, DCT3 = range(3)

# The transform library puts the frames of a batch side by side in vector lanes, at 40 % of the cost each.
BATCH = 8
# Past this size its call for one lone DFT rounds otherwise than a batch, and output would depend on blocking.
_MAX_LONE_DFT = 1000
_AXES = np.array([[0], [1]])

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
    transform: int
    analysis_window: Vector
    synthesis_window: Vector  # for the end of the frame; holds the overlap-add's normalisation


class Batch(Struct):
    """Scratch space, with a row for each frame."""

    frames: Matrix
    spectra: Matrix  # the DFT's are pairs of real and imaginary parts
    complex_spectra: ComplexMatrix  # the same memory
    tags: Annotated[np.ndarray, from_dtype(TAG)[::1]]

    def __init__(self, stft: Stft, rows: int) -> None:
        spectra = aligned_zeros(rows, padded(stft.bins) * (2 if stft.transform == DFT else 1))
        super().__init__(
            frames=aligned_zeros(
                rows, padded(stft.size) + 16
            ),  # rows 2**n bytes apart would share cache sets
            spectra=spectra,
            complex_spectra=spectra.view(np.complex64),
            tags=np.zeros(rows, TAG),
        )


@compiled
def transform(stft: Stft, batch: Batch, rows: int, forward: bool) -> None:
    """The first `rows` frames to spectra, or back."""
    frames, spectra, complex_spectra = batch.frames, batch.spectra, batch.complex_spectra
    bins, size = stft.bins, stft.size
    # A one-dimensional call skips a microsecond of set-up.
    lone = rows % BATCH if stft.transform != DFT or size <= _MAX_LONE_DFT else 0
    for row in range(lone):
        _call_library(stft, frames[row, :size], spectra[row, :bins], complex_spectra[row, :bins], forward)
    if rows > lone:
        rest = slice(lone, rows)
        _call_library(stft, frames[rest, :size], spectra[rest, :bins], complex_spectra[rest, :bins], forward)


@inlined
def _call_library(stft: Stft, frames: Any, spectra: Any, complex_spectra: Any, forward: bool) -> None:
    axes = _AXES[frames.ndim - 1]
    scale: Any = np.float32(1 / np.sqrt(stft.size))
    if stft.transform != DFT:
        source, target = (frames, spectra) if forward else (spectra, frames)
        kind = 2 if forward == (stft.transform == DCT2) else 3
        rocket_fft.dct(source, target, axes, kind, scale * np.float32(np.sqrt(0.5)), True, 1)
    elif forward:
        rocket_fft.r2c(frames, complex_spectra, axes, True, scale, 1)
    else:
        rocket_fft.c2r(complex_spectra, frames, axes, False, scale, 1)
