"""From samples to spectra and back: offset removal, windows, transform and overlap-add."""

from typing import Any

import numpy as np
import rocket_fft

from gaintables.runtime.arrays import fill, mean
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import Floats, padded
from gaintables.runtime.internals.structs import ComplexMatrix, Integers, Matrix, Struct, Vector

DFT, DCT2, DCT3 = range(3)

# The transform library puts the frames of a batch side by side in vector lanes, at 40 % of the cost each.
BATCH = 8
# Past this size its call for one lone DFT rounds otherwise than a batch, and output would depend on blocking.
_LARGEST_LONE_DFT = 1000
_ZERO = np.float32(0)
_AXES = np.array([[0], [1]])


class Framing(Struct):
    """Lengths are in samples. A batch has a row for each frame and channel: `frame * channels + channel`."""

    channels: int
    hop: int
    size: int  # of the transform
    bins: int
    transform: int
    analysis_window: Vector
    synthesis_window: Vector  # for the end of the frame; holds the overlap-add's normalisation
    offset_memory: float  # samples; 0 leaves a DC offset in the frames
    offset_gain: float

    # By channel. `signal` is the last frame and then the new samples; `output` runs in step with it.
    signal: Matrix
    output: Matrix
    offset: Vector
    offset_samples: Vector
    sounding: Integers  # samples since the last hop of digital silence, up to a frame

    # By row.
    frames: Matrix
    spectra: Matrix
    complex_spectra: ComplexMatrix  # the same memory
    sound: Integers  # `sounding` as that frame ended


def new_framing(
    analysis_window: Floats,
    synthesis_window: Floats,
    hop: int,
    size: int,
    transform: int,
    channels: int,
    batch: int,
) -> Framing:
    """Buffers for `batch` frames of each channel."""
    bins, rows = size // 2 + 1 if transform == DFT else size, batch * channels
    spectra = aligned_zeros(rows, padded(bins) * (2 if transform == DFT else 1))
    samples = padded(len(analysis_window) + (batch + 1) * hop)
    return Framing(
        channels=channels,
        hop=hop,
        size=size,
        bins=bins,
        transform=transform,
        analysis_window=analysis_window,
        synthesis_window=synthesis_window,
        signal=aligned_zeros(channels, samples),
        output=aligned_zeros(channels, samples),
        offset=aligned_zeros(channels),
        offset_samples=aligned_zeros(channels),
        sounding=np.zeros(channels, np.int32),
        frames=aligned_zeros(rows, padded(size) + 16),  # rows 2**n bytes apart would share cache sets
        spectra=spectra,
        complex_spectra=spectra.view(np.complex64),
        sound=np.zeros(rows, np.int32),
    )


def clear_framing(framing: Framing) -> None:
    for state in framing.signal, framing.output, framing.offset, framing.offset_samples, framing.sounding:
        state.fill(0)


@compiled
def analyse(framing: Framing, count: int) -> None:
    """Make the spectra of the `count` frames that the new samples complete."""
    window, hop = framing.analysis_window, framing.hop
    for frame in range(count):
        for channel in range(framing.channels):
            row = frame * framing.channels + channel
            sounds = _remove_offset(framing, channel, len(window) + frame * hop)
            framing.sounding[channel] = min(framing.sounding[channel] + hop, len(window)) if sounds else 0
            framing.sound[row] = framing.sounding[channel]
            samples, windowed = framing.signal[channel, (frame + 1) * hop :], framing.frames[row]
            for i in range(len(window)):
                windowed[i] = samples[i] * window[i]
            fill(windowed[len(window) : framing.size], _ZERO)
    _transform(framing, count * framing.channels, True)


@compiled
def synthesise(framing: Framing, count: int) -> None:
    """Add `count` frames, made from the spectra, to the output."""
    _transform(framing, count * framing.channels, False)
    window, hop = framing.synthesis_window, framing.hop
    skipped = len(framing.analysis_window) - len(window)
    for frame in range(count):
        for channel in range(framing.channels):
            samples = framing.frames[frame * framing.channels + channel, skipped:]
            output = framing.output[channel, (frame + 1) * hop + skipped :]
            for i in range(len(window)):
                output[i] += samples[i] * window[i]


@inlined
def _remove_offset(framing: Framing, channel: int, start: int) -> bool:
    """Move a hop's DC offset past the transform, where it would leak into every bin. False for silence."""
    first, end, signal = start, start + framing.hop, framing.signal[channel]
    fill(framing.output[channel, first:end], _ZERO)
    # Digital silence has no offset, and must stay silent.
    while end > first and signal[end - 1] == 0:
        end -= 1
    while first < end and signal[first] == 0:
        first += 1
    if first < end and framing.offset_memory:
        samples = signal[first:end]
        heard = min(framing.offset_samples[channel], framing.offset_memory) + len(samples)
        framing.offset_samples[channel] = heard
        level, offset = np.float32(mean(samples)), framing.offset[channel]
        offset += (level - offset) * np.float32(len(samples) / heard)
        # An offset far beyond every sample is left over from a click or from a louder take.
        if abs(offset) > 4 * abs(level) and _all_within(samples, abs(offset) / 4):
            offset = level
        framing.offset[channel] = offset
        for i in range(len(samples)):
            samples[i] -= offset
        fill(framing.output[channel, first:end], offset * framing.offset_gain)
    return first < end


@inlined
def _all_within(samples: Floats, limit: float) -> bool:
    i = 0
    while i < len(samples) and abs(samples[i]) < limit:
        i += 1
    return i == len(samples)


@inlined
def _transform(framing: Framing, rows: int, forward: bool) -> None:
    frames, spectra, bins, size = framing.frames, framing.spectra, framing.bins, framing.size
    complex_spectra = framing.complex_spectra
    # A one-dimensional call skips a microsecond of set-up.
    lone = rows % BATCH if framing.transform != DFT or size <= _LARGEST_LONE_DFT else 0
    for row in range(lone):
        _call_library(framing, frames[row, :size], spectra[row, :bins], complex_spectra[row, :bins], forward)
    if rows > lone:
        batch = slice(lone, rows)
        _call_library(
            framing, frames[batch, :size], spectra[batch, :bins], complex_spectra[batch, :bins], forward
        )


@inlined
def _call_library(framing: Framing, frames: Any, spectra: Any, complex_spectra: Any, forward: bool) -> None:
    """Both directions are orthonormal."""
    axes = _AXES[frames.ndim - 1]
    scale: Any = np.float32(1 / np.sqrt(framing.size))
    if framing.transform != DFT:
        source, target = (frames, spectra) if forward else (spectra, frames)
        kind = 2 if forward == (framing.transform == DCT2) else 3
        rocket_fft.dct(source, target, axes, kind, scale * np.float32(np.sqrt(0.5)), True, 1)
    elif forward:
        rocket_fft.r2c(frames, complex_spectra, axes, True, scale, 1)
    else:
        rocket_fft.c2r(complex_spectra, frames, axes, False, scale, 1)
