"""The frame loop: one compiled call takes a block of some channels from samples to samples."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gaintables.runtime import samples
from gaintables.runtime.activity import note_probability
from gaintables.runtime.arrays import copy_vectors
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import Channel, channel_of
from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.framing import add_frame, finished_hop, newest_hop, take_frame
from gaintables.runtime.internals.buffers import ANY_OBJECT, ARRAY_TYPE, PACKED, WRITEABLE, bytes_at, describe
from gaintables.runtime.internals.compiling import compiled, entry_point, inlined, shared
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    evens,
    keep_loops_rolled,
    load,
    odds,
    padded,
    repeat,
    store,
)
from gaintables.runtime.internals.structs import Addresses, Integers, Matrix, Struct, Vector
from gaintables.runtime.internals.transforms import BATCH
from gaintables.runtime.plan import Plan
from gaintables.runtime.samples import DTYPES, SAMPLE_BYTES, Bytes
from gaintables.runtime.stft import Batch, transform

RAMP_TIME = 0.05  # s, that the gain floor takes to move by 1

_ROWS = 32  # frames enough to hide a transform call's fixed cost, and still in the cache
_RUN_HOPS = 64  # that one channel advances before the next: interleaved samples then stay in the cache
_DTYPE_IDS = np.array([id(dtype) for dtype in DTYPES], np.int64)


class Loop(Struct):
    """A plan, the channels that run on it, and the scratch space of one thread."""

    plan: Plan
    states: Matrix  # a row for each slot. Linked channels use the estimator's state in their first
    slots: Integers  # the first `slot_count` are the rows that a call advances
    slot_count: int
    is_pooled: bool  # a block has a row for each of those slots, and not a column for every slot
    is_priming: bool

    # Of the last block.
    encoding: int
    ndim: int
    is_swapped: bool  # its byte order, which only Python sees

    array_type: int
    dtype_ids: Addresses
    batch: Batch
    frame: Frame
    scratch: Vector  # the estimator's
    spare_state: Vector  # the estimator's, for a frame that it must not learn from

    def __init__(
        self, plan: Plan, states: Floats, slots: range | None = None, rows: int | None = None
    ) -> None:
        group, slots = math.lcm(BATCH, plan.linked), slots or range(len(states))
        super().__init__(
            plan=plan,
            states=states,
            slots=np.arange(slots.start, slots.stop, dtype=np.int32),
            slot_count=len(slots),
            ndim=1 if len(states) == 1 else 2,
            array_type=ARRAY_TYPE,
            dtype_ids=_DTYPE_IDS,
            batch=Batch(
                plan.stft,
                max(_ROWS // group, 1) * group if rows is None else rows,
                plan.estimator.needs_samples,
            ),
            frame=Frame.of_width(plan.stft.width),
            scratch=aligned_zeros(plan.estimator.scratch_size),
            spare_state=aligned_zeros(len(plan.initial_state) - plan.estimator_at),
        )
        if plan.estimator.needs_samples:
            self.frame.hops = aligned_zeros(plan.linked, padded(plan.stft.hop))


@cache
def compiled_process() -> Callable[[int, object, object], bool]:
    """`_process`, which takes the loop's `address`."""
    return entry_point(_process, Loop._numba_type_, ANY_OBJECT, ANY_OBJECT)


@compiled
def _process(loop: Loop, block: Any, out: Any) -> bool:
    """Enhance `block` into `out`, or do nothing and return False.

    They must be packed arrays of one shape that fits the slots, with the same one of DTYPES, and either
    be the same memory or not overlap.
    """
    source, dtype, ndim, rows, columns = describe(block, loop.array_type, PACKED)
    found = describe(out, loop.array_type, PACKED | WRITEABLE)
    target, encoding = found[0], 0
    while encoding < len(loop.dtype_ids) and loop.dtype_ids[encoding] != dtype:
        encoding += 1
    if encoding == len(loop.dtype_ids) or found[1:] != (dtype, ndim, rows, columns):
        return False
    size = rows * columns * SAMPLE_BYTES[encoding]
    fits = (ndim, rows) == (2, loop.slot_count) if loop.is_pooled else columns == len(loop.states)
    if not fits or 0 < abs(target - source) < size:
        return False
    loop.encoding, loop.ndim, loop.is_swapped = encoding, ndim, False
    length, stride = (columns, 1) if loop.is_pooled else (rows, columns)
    run = _RUN_HOPS * loop.plan.stft.hop
    for start in range(0, length, run):
        count = min(run, length - start)
        _advance(loop, bytes_at(source, size), bytes_at(target, size), start, count, length, stride)
    return True


@inlined
def _advance(
    loop: Loop, source: Bytes, target: Bytes, begin: int, count: int, length: int, stride: int
) -> None:
    """Take every slot through `count` samples from `begin`, of the `length` that the block has for each."""
    plan, slots, tags, encoding = loop.plan, loop.slots, loop.batch.tags, loop.encoding
    hop, end, rows = plan.stft.hop, begin + count, 0
    for first in range(0, loop.slot_count, plan.linked):
        leader, start = channel_of(loop.states[slots[first]]), begin
        origin = first * length if loop.is_pooled else slots[first]
        if begin == 0:
            leader.block_frames = 0
        while start < end:
            pending = leader.pending
            taken = min(end - start, hop - pending)
            for i in range(plan.linked):
                state, position = loop.states[slots[first + i]], origin + i + start * stride
                new = newest_hop(plan, state)[pending : pending + taken]
                channel_of(state).bad_samples += samples.read(source, encoding, position, stride, new)
                if start == begin:  # what an earlier frame finished
                    ready = finished_hop(plan, state)[pending + 1 : pending + 1 + taken]
                    samples.write(ready, encoding, position, stride, target)
            start += taken
            if pending + taken < hop:
                leader.pending = pending + taken
                break
            leader.pending = 0
            # Not before now: the batch's output reaches into the samples that were just read.
            if rows == len(tags):
                _finish_batch(loop, rows, stride, target)
                rows = 0
            for i in range(plan.linked):
                tag = tags[rows]
                tag.slot, tag.position = slots[first + i], origin + i + (start - 1) * stride
                tag.length = min(hop, end - start + 1)
                take_frame(plan, loop.states[tag.slot], loop.batch, rows)
                rows += 1
    if rows:
        _finish_batch(loop, rows, stride, target)


@shared
def _finish_batch(loop: Loop, rows: int, stride: int, target: Bytes) -> None:
    plan, batch = loop.plan, loop.batch
    transform(plan.stft, batch, rows, np.bool_(True))
    for first in range(0, rows, plan.linked):
        state = loop.states[batch.tags[first].slot]
        earlier_floor = _ramp_floor(channel_of(state), plan.hop_seconds)
        used = state[plan.estimator_at :] if estimate(loop, first) else loop.spare_state
        for row in range(first, first + plan.linked):
            plan.estimator.apply(used, loop.frame, loop.scratch, batch.spectra[row])
            tag, min_gain = batch.tags[row], plan.estimator.min_gain
            tag.first_gain, tag.last_gain = max(earlier_floor, min_gain), max(loop.frame.gain_floor, min_gain)
    transform(plan.stft, batch, rows, np.bool_(False))
    for row in range(rows):
        tag = batch.tags[row]
        state = loop.states[tag.slot]
        add_frame(plan, state, batch, row)
        samples.write(finished_hop(plan, state)[: tag.length], loop.encoding, tag.position, stride, target)


@inlined
def _ramp_floor(channel: Channel, hop_seconds: float) -> float:
    """Move the gain floor towards its target, so that a change does not click. Returns where it was."""
    floor = channel.gain_floor if channel.has_started else channel.target_floor
    step = hop_seconds / np.float32(RAMP_TIME)
    channel.gain_floor, channel.has_started = min(max(channel.target_floor, floor - step), floor + step), True
    return floor


@compiled
def estimate(loop: Loop, first: int) -> bool:
    """Set the frame's gain from the linked rows that start at `first`. Returns whether it was learnt from."""
    keep_loops_rolled()
    plan, frame, tags = loop.plan, loop.frame, loop.batch.tags
    channel = channel_of(loop.states[tags[first].slot])
    state = loop.states[tags[first].slot, plan.estimator_at :]
    coverage, is_silent = np.float32(0), True
    for row in range(first, first + plan.linked):
        coverage, is_silent = max(coverage, tags[row].coverage), is_silent and tags[row].is_silent
    scale = np.float32(1) / np.sqrt(coverage) if coverage else np.float32(1)
    for i in range(plan.linked):
        _measure(loop.batch.spectra[first + i], scale, i, plan.linked, frame)
        if plan.estimator.needs_samples:
            copy_vectors(loop.batch.hops[first + i], frame.hops[i])
    frame.count, frame.gain_floor = channel.frame_count, channel.gain_floor
    frame.is_noise, frame.is_primed = loop.is_priming, channel.is_primed

    if coverage:
        channel.frame_count += 1
        channel.is_primed |= loop.is_priming
    else:
        copy_vectors(state, loop.spare_state)
        state = loop.spare_state
    probability = plan.estimator.step(state, frame, loop.scratch)
    note_probability(channel, np.float32(0) if is_silent else probability, plan.hop_seconds)

    # Some tables have gains above 1, and a floor of 1 must be a bypass.
    gain, floor = frame.gain, frame.gain_floor
    ceiling = np.float32(np.inf if floor < 1 else 1)
    for k in range(0, len(gain), WIDTH):
        store(gain, k, min(max(load(gain, k), floor), ceiling))
    return bool(coverage > 0)


@inlined
def _measure(spectrum: Floats, scale: float, index: int, linked: int, frame: Frame) -> None:
    """Add the spectrum of one of the linked channels, times `scale`, to the frame."""
    powers, reals, imags = frame.power, frame.real, frame.imag
    share, weight = scale * scale / np.float32(linked), scale / np.float32(index + 1)
    for k in range(0, len(powers), WIDTH):
        power, x, y = repeat(TINY_POWER), repeat(0), repeat(0)
        if index:
            power, x, y = load(powers, k), load(reals, k), load(imags, k)
        if len(spectrum) > len(powers):
            low, high = load(spectrum, 2 * k), load(spectrum, 2 * k + WIDTH)
            a, b = evens(low, high), odds(low, high)
        else:
            a, b = load(spectrum, k), repeat(0)
        store(powers, k, power + (a * a + b * b) * share)
        store(reals, k, x + a * weight)
        store(imags, k, y + b * weight)


@compiled
def select_slots(loop: Loop, slots: np.ndarray, visits: np.ndarray, visit: int) -> int:
    """Choose the slots of the next call. Returns the index of one that is not open or is repeated, or -1.

    `visits` has, for each slot, the last `visit` that named it, or -1 if it is closed.
    """
    for i, slot in enumerate(slots):
        if not (0 <= slot < len(visits) and 0 <= visits[slot] < visit):
            return i
        visits[slot], loop.slots[i] = visit, slot
    loop.slot_count = len(slots)
    return -1
