"""From a channel's samples to windowed frames, and back by overlap-add."""

from typing import Any

import numpy as np

from gaintables.runtime.arrays import fill, mean, shift_down
from gaintables.runtime.channel import HEADER_WORDS, Channel, channel_of
from gaintables.runtime.internals.compiling import compiled, inlined, shared, viewing
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.plan import Plan
from gaintables.runtime.silence import frame_coverage, note_hop
from gaintables.runtime.stft import Batch

_ZERO = np.float32(0)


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
    stft, channel, tag = plan.stft, channel_of(state), batch.tags[row]
    window, windowed = stft.analysis_window, batch.frames[row]
    samples, hop = state[HEADER_WORDS : HEADER_WORDS + len(window)], newest_hop(plan, state)
    tag.is_silent = note_hop(channel, hop, len(window))
    if plan.offset_span:
        _remove_offset(plan, channel, hop, tag)
    tag.coverage = frame_coverage(channel, samples, window, stft.hop)
    for i in range(len(window)):
        windowed[i] = samples[i] * window[i]
    fill(windowed[len(window) : stft.size], _ZERO)
    shift_down(samples, stft.hop)


@shared
def add_frame(plan: Plan, state: Floats, batch: Batch, row: int) -> None:
    """Drop the finished hop, and add a row of the batch, which finishes the next."""
    window, hop, tag = plan.stft.synthesis_window, plan.stft.hop, batch.tags[row]
    samples = batch.frames[row, len(plan.stft.analysis_window) - len(window) :]
    sums = state[plan.sums_at : plan.sums_at + len(window)]
    shift_down(sums, hop)
    fill(sums[len(window) - hop :], _ZERO)
    span = sums[len(window) - hop :][tag.offset_start : tag.offset_end]
    slope = (tag.last_gain - tag.first_gain) / np.float32(hop)
    offset, gain = tag.offset, tag.first_gain + slope * np.float32(tag.offset_start)
    for i in range(len(span)):
        span[i] = offset * (gain + slope * np.float32(np.int32(i)))
    for i in range(len(window)):
        sums[i] += samples[i] * window[i]


@inlined
def _remove_offset(plan: Plan, channel: Channel, hop: Floats, tag: Any) -> None:
    """Move a hop's DC offset past the transform, where it would leak into every bin."""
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
    newest = newest_hop(plan, state)
    for row in range(len(hops)):
        for i in range(len(newest)):
            newest[i] = hops[row, i]
        take_frame(plan, state, batch, row)


@compiled
def add_frames(plan: Plan, state: Floats, batch: Batch, hops: Floats) -> None:
    """`add_frame` for each row of `hops`, which gets what that frame finishes."""
    finished = finished_hop(plan, state)
    for row in range(len(hops)):
        add_frame(plan, state, batch, row)
        for i in range(len(finished)):
            hops[row, i] = finished[i]
