"""The frame loop: one compiled call takes a block of some channels from samples to samples."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from gaintables.runtime import samples
from gaintables.runtime.arrays import copy, fill
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import channel_of
from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.framing import add_frame, finished_hop, newest_hop, take_frame
from gaintables.runtime.internals.buffers import ANY_ARRAY, bytes_of
from gaintables.runtime.internals.compiling import compiled, entry_point, inlined, shared
from gaintables.runtime.internals.lanes import WIDTH, Floats, load, padded, store
from gaintables.runtime.internals.structs import Integers, Matrix, Struct, Vector
from gaintables.runtime.plan import Plan
from gaintables.runtime.samples import Bytes
from gaintables.runtime.stft import BATCH, Batch, transform

_ROWS = 32  # frames enough to hide a transform call's fixed cost, and still in the cache
_RUN_HOPS = 64  # that one channel advances before the next: interleaved samples then stay in the cache


class Loop(Struct):
    """A plan, the channels that run on it, and the scratch space of one thread."""

    plan: Plan
    states: Matrix  # a row for each slot. Linked channels use the estimator's state in their first
    slots: Integers  # the rows that a call advances
    is_priming: bool

    batch: Batch
    frame: Frame
    scratch: Vector  # the estimator's
    spare_state: Vector  # the estimator's, for a frame that it must not learn from

    def __init__(self, plan: Plan, states: Floats, rows: int | None = None) -> None:
        group = math.lcm(BATCH, plan.linked)
        super().__init__(
            plan=plan,
            states=states,
            slots=np.arange(len(states), dtype=np.int32),
            batch=Batch(plan.stft, max(_ROWS // group, 1) * group if rows is None else rows),
            frame=Frame.of_width(padded(plan.stft.bins)),
            scratch=aligned_zeros(plan.estimator.scratch_size),
            spare_state=aligned_zeros(len(plan.initial_state) - plan.estimator_at),
        )


@cache
def compiled_process() -> Callable[..., bool]:
    """`_process`, for contiguous arrays."""
    return entry_point(_process, Loop._numba_type_, ANY_ARRAY, ANY_ARRAY, *[types.intp] * 4)


@compiled
def _process(loop: Loop, block: Any, out: Any, encoding: int, length: int, stride: int, spacing: int) -> bool:
    """Enhance `length` samples of each slot. Sample n of the i-th slot is at n * stride + i * spacing.

    False, with nothing done, if `out` overlaps `block` without being it.
    """
    source, target = bytes_of(block), bytes_of(out)
    if 0 < abs(np.intp(target.ctypes.data) - np.intp(source.ctypes.data)) < len(source):
        return False
    plan, slots, tags = loop.plan, loop.slots, loop.batch.tags
    hop, linked = plan.stft.hop, plan.linked
    for run in range(0, length, _RUN_HOPS * hop):
        end, rows = min(run + _RUN_HOPS * hop, length), 0
        for first in range(0, len(slots), linked):
            leader, start = channel_of(loop.states[slots[first]]), run
            if run == 0:
                leader.block_frames = 0
            while start < end:
                pending = leader.pending
                taken = min(end - start, hop - pending)
                for i in range(first, first + linked):
                    state, position = loop.states[slots[i]], start * stride + i * spacing
                    new = newest_hop(plan, state)[pending : pending + taken]
                    channel_of(state).bad_samples += samples.read(source, encoding, position, stride, new)
                    if start == run:  # what an earlier frame finished
                        ready = finished_hop(plan, state)[pending + 1 : pending + 1 + taken]
                        samples.write(ready, encoding, position, stride, target)
                start += taken
                leader.pending = pending + taken
                if pending + taken < hop:
                    break
                leader.pending = 0
                # Not before now: the batch's output reaches into the samples that were just read.
                if rows == len(tags):
                    _finish_batch(loop, rows, encoding, stride, target)
                    rows = 0
                for i in range(first, first + linked):
                    take_frame(plan, loop.states[slots[i]], loop.batch, rows)
                    tag = tags[rows]
                    tag.slot, tag.position = slots[i], (start - 1) * stride + i * spacing
                    tag.length = min(hop, end - start + 1)
                    rows += 1
        if rows:
            _finish_batch(loop, rows, encoding, stride, target)
    return True


@shared
def _finish_batch(loop: Loop, rows: int, encoding: int, stride: int, target: Bytes) -> None:
    plan, batch = loop.plan, loop.batch
    transform(plan.stft, batch, rows, np.bool_(True))
    for first in range(0, rows, plan.linked):
        learnt = estimate(loop, first)
        state = loop.states[batch.tags[first].slot, plan.estimator_at :] if learnt else loop.spare_state
        for row in range(first, first + plan.linked):
            plan.estimator.apply(state, loop.frame, loop.scratch, batch.spectra[row])
            batch.tags[row].offset_gain = max(loop.frame.gain_floor, plan.estimator.min_gain)
    transform(plan.stft, batch, rows, np.bool_(False))
    for row in range(rows):
        tag = batch.tags[row]
        state = loop.states[tag.slot]
        add_frame(plan, state, batch, row)
        samples.write(finished_hop(plan, state)[: tag.length], encoding, tag.position, stride, target)


@compiled
def estimate(loop: Loop, first: int) -> bool:
    """Set the frame's gain from the linked rows that start at `first`. Returns whether it was learnt from."""
    plan, frame, tags = loop.plan, loop.frame, loop.batch.tags
    channel = channel_of(loop.states[tags[first].slot])
    state = loop.states[tags[first].slot, plan.estimator_at :]
    sounding = 0
    for i in range(plan.linked):
        _measure(loop.batch.spectra[first + i], i, plan.linked, frame)
        sounding = max(sounding, tags[first + i].sounding)
    frame.count, frame.gain_floor = channel.frame_count, channel.gain_floor
    frame.is_noise, frame.is_primed = loop.is_priming, channel.is_primed

    learns = sounding == len(plan.stft.analysis_window)
    if learns:
        channel.frame_count += 1
        channel.is_primed |= loop.is_priming
    else:  # partly digital silence: it needs a gain, but would teach a noise level that is too low
        copy(state, loop.spare_state)
        state = loop.spare_state
    probability = plan.estimator.step(state, frame, loop.scratch)

    gain, floor = frame.gain, frame.gain_floor
    for k in range(0, len(gain), WIDTH):
        store(gain, k, max(load(gain, k), floor))
    channel.block_frames += 1
    change = (probability if sounding else 0) - channel.speech_probability
    channel.speech_probability += change / channel.block_frames
    return learns


@inlined
def _measure(spectrum: Floats, index: int, linked: int, frame: Frame) -> None:
    """Add the spectrum of one of the linked channels to the frame."""
    power, real, imag = frame.power, frame.real, frame.imag
    share, weight = np.float32(1 / linked), np.float32(1 / (index + 1))
    if index == 0:
        fill(power, TINY_POWER)
        fill(real, np.float32(0))
        fill(imag, np.float32(0))
    if len(spectrum) > len(power):
        for k in range(len(power)):
            a, b = spectrum[2 * k], spectrum[2 * k + 1]
            power[k] += share * (a * a + b * b)
            real[k] += weight * a
            imag[k] += weight * b
    else:
        for k in range(len(power)):
            a = spectrum[k]
            power[k] += share * a * a
            real[k] += weight * a
