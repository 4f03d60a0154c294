"""From a channel's samples to windowed frames, and back by overlap-add."""

from typing import Any

import numpy as np

from gaintables.runtime.arrays import copy, copy_vectors, mean
from gaintables.runtime.channel import HEADER_WORDS, Channel, channel_of
from gaintables.runtime.internals.compiling import compiled, inlined, shared, viewing
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    keep_apart,
    keep_loops_rolled,
    load,
    repeat,
    store,
    where,
)
from gaintables.runtime.plan import Plan
from gaintables.runtime.silence import frame_coverage, note_hop
from gaintables.runtime.stft import Batch

_COUNTING = np.arange(WIDTH, dtype=np.float32)


@viewing
def newest_hop(plan: Plan, state: Floats) -> Floats:
    """Where the channel's samples arrive."""
    end = HEADER_WORDS + len(plan.stft.analysis_window)
    return state[end - plan.stft.hop : end]


@viewing
def finished_hop(plan: Plan, state: Floats) -> Floats:
    """The output that no later frame adds to."""
    return state[plan.sums_at : plan.sums_at + plan.stft.hop]


@shared
def take_frame(plan: Plan, state: Floats, batch: Batch, row: int) -> None:
    """Window the frame that the newest hop completes into a row of the batch, and make room for the next."""
    keep_loops_rolled()
    stft, channel, window = plan.stft, channel_of(state), plan.stft.analysis_window
    samples, hop = state[HEADER_WORDS : HEADER_WORDS + len(window)], newest_hop(plan, state)
    tag, windowed = batch.tags[row], batch.frames[row]
    tag.is_silent = note_hop(channel, hop, len(window))
    if plan.offset_span:
        _remove_offset(plan, channel, hop, tag)
    tag.coverage = frame_coverage(channel, samples, window, stft.hop)
    for i in range(0, stft.size, WIDTH):
        store(windowed, i, load(samples, i) * load(window, i) if i < len(window) else repeat(0))
    if len(batch.hops):
        copy_vectors(hop, batch.hops[row])
    copy_vectors(samples[stft.hop :], samples)


@shared
def add_frame(plan: Plan, state: Floats, batch: Batch, row: int) -> None:
    """Drop the finished hop, and add a row of the batch, which finishes the next, with its DC offset."""
    keep_loops_rolled()
    tag, window, hop = batch.tags[row], plan.stft.synthesis_window, plan.stft.hop
    samples, sums = batch.frames[row, len(plan.stft.analysis_window) - len(window) :], state[plan.sums_at :]
    overlap = len(window) - hop
    for i in range(0, overlap, WIDTH):
        store(sums, i, load(sums, i + hop) + load(samples, i) * load(window, i))
    offset, start, end = tag.offset, tag.offset_start, tag.offset_end
    first_gain, last_gain = tag.first_gain, tag.last_gain
    slope, n = (last_gain - first_gain) / np.float32(hop), load(_COUNTING, 0)
    for i in range(overlap, len(window), WIDTH):
        restored = where((n >= start) & (n < end), (n * slope + first_gain) * offset, 0)
        store(sums, i, restored + load(samples, i) * load(window, i))
        n = n + WIDTH


@shared
def _remove_offset(plan: Plan, channel: Channel, hop: Floats, tag: Any) -> None:
    """Move a hop's DC offset past the transform, where it would leak into every bin."""
    keep_apart()
    start, end = 0, len(hop)
    # Zeros have no offset, and must stay zero.
    while end > start and hop[end - 1] == 0:
        end -= 1
    while start < end and hop[start] == 0:
        start += 1
    samples, offset = hop[start:end], channel.offset
    if not tag.is_silent:
        heard = min(channel.offset_samples, plan.offset_span) + len(samples)
        level = np.float32(mean(samples))
        offset += (level - offset) * np.float32(len(samples) / heard)
        # An offset far beyond every sample is left over from a click or from a louder take.
        if abs(offset) > 4 * abs(level) and _all_within(samples, abs(offset) / 4):
            offset = level
        channel.offset, channel.offset_samples = offset, heard
    elif channel.constant_run >= len(plan.stft.analysis_window) or not channel.offset_samples:
        offset = channel.last_sample  # too long for a clipped peak, so it is all offset
    for i in range(len(samples)):
        samples[i] -= offset
    tag.offset, tag.offset_start, tag.offset_end = offset, start, end


@inlined
def _all_within(samples: Floats, limit: float) -> bool:
    i = 0
    while i < len(samples) and abs(samples[i]) < limit:
        i += 1
    return i == len(samples)


@compiled
def take_frames(plan: Plan, state: Floats, hops: Floats, batch: Batch) -> None:
    """`take_frame` for each row of `hops`."""
    for row in range(len(hops)):
        copy(hops[row], newest_hop(plan, state))
        take_frame(plan, state, batch, row)


@compiled
def add_frames(plan: Plan, state: Floats, batch: Batch, hops: Floats) -> None:
    """`add_frame` for each row of `hops`, which gets what that frame finishes."""
    for row in range(len(hops)):
        add_frame(plan, state, batch, row)
        copy(finished_hop(plan, state), hops[row])
