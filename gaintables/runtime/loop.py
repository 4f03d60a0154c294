"""The frame loop: one compiled call takes a block of some channels from samples to samples."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from gaintables.runtime import samples, stft
from gaintables.runtime.activity import note_probability
from gaintables.runtime.arrays import copy_vectors
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import Channel, channel_of
from gaintables.runtime.estimator import TINY_POWER, Frame
from gaintables.runtime.framing import add_frame, drop_hop, finished_hop, newest_hop, take_frame
from gaintables.runtime.internals.buffers import ANY_OBJECT, ARRAY_TYPE, PACKED, WRITEABLE, bytes_at, describe
from gaintables.runtime.internals.compiling import compiled, entry_point, inlined
from gaintables.runtime.internals.lanes import WIDTH, Floats, keep_loops_rolled, load, padded, repeat, store
from gaintables.runtime.internals.structs import Addresses, Integers, Matrix, Struct, Vector
from gaintables.runtime.plan import Plan
from gaintables.runtime.samples import DTYPES, SAMPLE_BYTES, Bytes
from gaintables.runtime.stft import parts_of

RAMP_TIME = 0.05  # s, that the gain floor takes to move by 1

_RUN = 4096  # samples that one channel advances before the next, so that interleaved ones stay in the cache
_DTYPE_IDS = np.array([id(dtype) for dtype in DTYPES], np.int64)


class Loop(Struct):
    """A plan, the channels that run on it, and the scratch space of one thread."""

    plan: Plan
    states: Matrix  # a row for each slot. Linked channels follow the first, and use its estimator's state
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

    windowed: Vector
    spectra: Matrix  # a row for each linked channel
    frame: Frame
    stft_scratch: Vector
    scratch: Vector  # the estimator's
    spare_state: Vector  # the estimator's, for a frame that it must not learn from

    def __init__(self, plan: Plan, states: Floats, slots: range | None = None) -> None:
        slots, transform = slots or range(len(states)), plan.stft
        sizes = {
            "windowed": transform.frame_size,
            "spectra": plan.linked * transform.spectrum_size,
            "stft_scratch": transform.scratch_size,
            "scratch": plan.estimator.scratch_size,
            "spare_state": len(plan.initial_state) - plan.estimator_at,
        }
        edges = [0, *accumulate(map(padded, sizes.values()))]
        memory = aligned_zeros(edges[-1])
        buffers = {name: memory[start:end] for name, (start, end) in zip(sizes, pairwise(edges), strict=True)}
        super().__init__(
            plan=plan,
            states=states,
            slots=np.arange(slots.start, slots.stop, dtype=np.int32),
            slot_count=len(slots),
            ndim=1 if len(states) == 1 else 2,
            array_type=ARRAY_TYPE,
            dtype_ids=_DTYPE_IDS,
            frame=Frame.of_width(transform.width),
            spectra=buffers.pop("spectra").reshape(plan.linked, -1),
            **buffers,
        )
        if plan.estimator.needs_samples:
            self.frame.hops = aligned_zeros(plan.linked, padded(transform.hop))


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
    source_at, dtype, ndim, rows, columns = describe(block, loop.array_type, PACKED)
    found = describe(out, loop.array_type, PACKED | WRITEABLE)
    target_at, encoding = found[0], 0
    while encoding < len(loop.dtype_ids) and loop.dtype_ids[encoding] != dtype:
        encoding += 1
    if encoding == len(loop.dtype_ids) or found[1:] != (dtype, ndim, rows, columns):
        return False
    size = rows * columns * SAMPLE_BYTES[encoding]
    fits = (ndim, rows) == (2, loop.slot_count) if loop.is_pooled else columns == len(loop.states)
    if not fits or 0 < abs(target_at - source_at) < size:
        return False
    loop.encoding, loop.ndim, loop.is_swapped = encoding, ndim, False

    source, target = bytes_at(source_at, size), bytes_at(target_at, size)
    length, stride = (columns, 1) if loop.is_pooled else (rows, columns)
    for start in range(0, length, _RUN):
        index = 0
        while index < loop.slot_count:
            slot = loop.slots[index]
            if start == 0:
                channel_of(loop.states[slot]).block_frames = 0
            position = start * stride + (index * length if loop.is_pooled else slot)
            _advance(loop, slot, source, target, position, stride, min(_RUN, length - start))
            index += loop.plan.linked
    return True


@inlined
def _advance(
    loop: Loop, slot: int, source: Bytes, target: Bytes, position: int, stride: int, count: int
) -> None:
    """Take a slot and those linked to it through `count` samples that lie `stride` apart from `position`."""
    plan, leader = loop.plan, channel_of(loop.states[slot])
    hop, read, written = plan.stft.hop, 0, 0
    while written < count:
        pending = leader.pending
        filled = min(pending + count - read, hop)
        # A hop's first finished sample goes out for the sample that completed its frame.
        first, end = pending + 1 + written - read, min(filled + 1, hop)
        for i in range(plan.linked):
            state = loop.states[slot + i]
            new, ready = newest_hop(plan, state)[pending:filled], finished_hop(plan, state)[first:end]
            bad = samples.read(source, loop.encoding, position + i + read * stride, stride, new)
            channel_of(state).bad_samples += bad
            samples.write(ready, loop.encoding, position + i + written * stride, stride, target)
        read, written = read + filled - pending, written + end - first
        leader.pending = filled if filled < hop else 0
        if filled == hop:
            _enhance_frame(loop, slot)


@inlined
def _enhance_frame(loop: Loop, slot: int) -> None:
    plan, frame, leader = loop.plan, loop.frame, loop.states[slot]
    for i in range(plan.linked):
        take_frame(plan, loop.states[slot + i], loop.windowed)
        stft.forward(plan.stft, loop.windowed, loop.spectra[i], loop.stft_scratch)

    earlier_floor = _ramp_floor(channel_of(leader), plan.hop_seconds)
    state = leader[plan.estimator_at :] if estimate(loop, slot) else loop.spare_state
    min_gain = plan.estimator.min_gain
    offset_gains = max(earlier_floor, min_gain), max(frame.gain_floor, min_gain)

    for i in range(plan.linked):
        real, imag = parts_of(plan.stft, loop.spectra[i])
        plan.estimator.apply(state, frame, loop.scratch, real, imag)
        stft.inverse(plan.stft, loop.spectra[i], loop.windowed, loop.stft_scratch)
        add_frame(plan, loop.states[slot + i], loop.windowed, *offset_gains)
        drop_hop(plan, loop.states[slot + i])


@inlined
def _ramp_floor(channel: Channel, hop_seconds: float) -> float:
    """Move the gain floor towards its target, so that a change does not click. Returns where it was."""
    floor = channel.gain_floor if channel.has_started else channel.target_floor
    step = hop_seconds / np.float32(RAMP_TIME)
    channel.gain_floor, channel.has_started = min(max(channel.target_floor, floor - step), floor + step), True
    return floor


@compiled
def estimate(loop: Loop, slot: int) -> bool:
    """Set the frame's gain from the loop's spectra. Returns whether the slot learnt from them."""
    keep_loops_rolled()
    plan, frame = loop.plan, loop.frame
    channel, state = channel_of(loop.states[slot]), loop.states[slot, plan.estimator_at :]
    coverage, is_silent = np.float32(0), True
    for i in range(plan.linked):
        linked = channel_of(loop.states[slot + i])
        coverage, is_silent = max(coverage, linked.coverage), is_silent and linked.is_silent
    for i in range(plan.linked):
        _measure(loop, i, np.float32(1) / np.sqrt(coverage) if coverage else np.float32(1))
        if plan.estimator.needs_samples:
            copy_vectors(newest_hop(plan, loop.states[slot + i]), frame.hops[i])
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
def _measure(loop: Loop, index: int, scale: float) -> None:
    """Add the spectrum of one of the linked channels, times `scale`, to the frame."""
    real, imag = parts_of(loop.plan.stft, loop.spectra[index])
    powers, reals, imags = loop.frame.power, loop.frame.real, loop.frame.imag
    share, weight = scale * scale / np.float32(loop.plan.linked), scale / np.float32(index + 1)
    for k in range(0, len(real), WIDTH):
        power, x, y = repeat(TINY_POWER), repeat(0), repeat(0)
        if index:
            power, x, y = load(powers, k), load(reals, k), load(imags, k)
        a, b = load(real, k), load(imag, k) if len(imag) else repeat(0)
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
