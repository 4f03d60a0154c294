"""The frame loop: one compiled call takes a block from samples to samples."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from gaintables.runtime import samples
from gaintables.runtime.arrays import copy, fill
from gaintables.runtime.classic import Classic, classic_gain, speech_probability
from gaintables.runtime.fitted import Fitted, fitted_gain
from gaintables.runtime.framing import Framing, analyse, synthesise
from gaintables.runtime.internals.compiling import compiled, entry_point, inlined
from gaintables.runtime.internals.structs import Matrix, Struct, Vector
from gaintables.runtime.shaping import TINY_POWER, add_power, apply_gain, compensate_phase


class Stream(Struct):
    """A track is the channels that share one gain: each alone, or all of them."""

    framing: Framing
    classic: Classic
    fitted: Fitted
    is_fitted: bool
    batch: int  # frames of each channel that the buffers hold
    track_channels: int

    memory: Matrix  # the estimator's, by track; the last row is scratch
    frames_heard: Vector  # by track
    pending: int  # samples of the unfinished hop
    bad_samples: int
    speech_probability: float

    # This frame's.
    power: Vector
    gain: Vector


@cache
def compiled_process() -> Callable[..., bool]:
    """`_process`, for contiguous arrays."""
    return entry_point(_process, Stream._numba_type_, *[samples.ANY_ARRAY] * 2, *[types.intp] * 3)


@compiled
def _process(stream: Stream, block: Any, out: Any, length: int, stride: int, encoding: int) -> bool:
    """Enhance `length` samples of each channel, which lie `stride` samples apart in `block` and `out`.

    False, with nothing done, if writing `out` would overwrite samples that are still to be read.
    """
    source, target = samples.bytes_of(block), samples.bytes_of(out)
    if 0 < np.intp(target.ctypes.data) - np.intp(source.ctypes.data) < len(source):
        return False
    framing = stream.framing
    hop, frame_length = framing.hop, len(framing.analysis_window)
    latency = len(framing.synthesis_window) - 1
    done, presence, estimates = 0, 0.0, 0
    while done < length:
        taken = min(length - done, stream.batch * hop - stream.pending)
        start = frame_length + stream.pending
        for channel in range(framing.channels):
            new = framing.signal[channel, start : start + taken]
            stream.bad_samples += samples.read(source, encoding, done * stride + channel, stride, new)

        count, stream.pending = divmod(stream.pending + taken, hop)
        analyse(framing, count)
        for row in range(0, count * framing.channels, stream.track_channels):
            presence += _enhance_frame(stream, row)
            estimates += 1
        synthesise(framing, count)

        for channel in range(framing.channels):
            ready = framing.output[channel, start - latency : start - latency + taken]
            samples.write(ready, encoding, done * stride + channel, stride, target)
            if count:
                copy(framing.signal[channel, count * hop : start + taken], framing.signal[channel])
                copy(
                    framing.output[channel, count * hop : count * hop + frame_length], framing.output[channel]
                )
        done += taken
    if estimates:
        stream.speech_probability = presence / estimates
    return True


@inlined
def _enhance_frame(stream: Stream, first_row: int) -> float:
    """Change one track's spectra in place, and return the probability that they hold speech."""
    framing, classic, power, gain = stream.framing, stream.classic, stream.power, stream.gain
    rows = range(first_row, first_row + stream.track_channels)
    track = first_row % framing.channels // stream.track_channels

    fill(power, TINY_POWER)
    sound = 0
    for row in rows:
        add_power(framing, row, np.float32(1 / stream.track_channels), power)
        sound = max(sound, framing.sound[row])

    memory, frames_heard = stream.memory[track], stream.frames_heard[track]
    if sound == len(framing.analysis_window):
        stream.frames_heard[track] += 1
    else:  # partly digital silence: it needs a gain, but would teach a noise level that is too low
        memory = stream.memory[-1]
        copy(stream.memory[track], memory)

    if stream.is_fitted:
        fitted_gain(stream.fitted, memory, frames_heard, power, gain)
        presence = memory[stream.fitted.presence_at]
    else:
        classic_gain(classic, memory, frames_heard, power, gain)
        presence = speech_probability(classic, framing.bins)

    for row in rows:
        if classic.phase_compensation:
            compensate_phase(framing, row, memory, classic.phase_compensation)
        apply_gain(framing, row, gain)
    return presence if sound else 0.0
