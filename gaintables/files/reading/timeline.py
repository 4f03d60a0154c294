"""Putting decoded frames at the times that their container gives them."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.files.source import Blocks, Source

MAX_GAP_SECONDS = 6 * 3600
# Timestamps jitter, in recorded calls by a whole packet. An offset counts if it lasts this many frames.
_LASTING_FRAMES = 16
_DRIFT_SECONDS = 0.0011  # Matroska rounds its times to 1 ms
_STEP_SECONDS = 0.005  # a smaller offset is a clock's drift, and is worked off by one sample a frame
_HOLE_SECONDS = 0.015  # a smaller gap is where two encodings were joined
_LEAD_IN_SECONDS = 0.15  # a fragmented MP4 states a late start as a gap after its first frame
_RESTART_SECONDS = 0.25  # a larger step back is a new clock, not an overlap

Frame = tuple[float | None, np.ndarray]  # its time after the source's origin in s, if known, and its samples


def placed(frames: Iterable[Frame], source: Source, keeps_sync: bool, max_gap: float = np.inf) -> Blocks:
    """The frames' samples, with silence in the gaps.

    Only a track that `keeps_sync` with a clock has overlaps and drift taken out. A step forward by more than
    `max_gap` seconds is a new clock.
    """
    rate, position = source.rate, 0
    added, shift = 0, 0.0  # samples put in so far, less those taken out; the sum of the clock's restarts
    for samples, offsets in _with_offsets(frames, rate):
        late, early = min(offsets) + shift - added, added - shift - max(offsets)
        if early > _RESTART_SECONDS * rate or (position and late > max_gap * rate):
            if keeps_sync:
                source.notes.append(f"the clock of {source.name} restarts: its parts are laid end to end")
            shift = added - offsets[0]
        elif late > (_STEP_SECONDS if keeps_sync else _HOLE_SECONDS) * rate or (late >= 1 and not position):
            own = offsets[0] + shift - added  # better than the least of several rounded times
            gap = round(own if own - late < _DRIFT_SECONDS * rate else late)
            if gap > MAX_GAP_SECONDS * rate:
                raise GaintablesError(
                    f"the time in {source.name} jumps by {gap / rate / 3600:.0f} hours, past the limit of "
                    f"{MAX_GAP_SECONDS // 3600}: it is damaged, so convert it to WAV with ffmpeg"
                )
            if position > _LEAD_IN_SECONDS * rate and gap > _HOLE_SECONDS * rate:
                source.holes.append((position / rate, gap / rate))
            for start in range(0, gap, source.block_length):
                yield np.zeros((min(gap - start, source.block_length), source.channels), samples.dtype)
            added, position = added + gap, position + gap
        elif keeps_sync and late > _DRIFT_SECONDS * rate:
            samples, added = np.concatenate([samples[:1], samples]), added + 1
        elif keeps_sync and early > _DRIFT_SECONDS * rate:
            overlap = min(round(early), len(samples)) if early > _STEP_SECONDS * rate else 1
            samples, added = samples[overlap:], added - overlap
        position += len(samples)
        yield samples


def _with_offsets(frames: Iterable[Frame], rate: int) -> Iterator[tuple[np.ndarray, deque[float]]]:
    """Each frame, with how many samples later than end to end it and the next few are stamped."""
    waiting: deque[np.ndarray] = deque()
    offsets: deque[float] = deque()
    length, offset = 0, 0.0
    for frame in chain(frames, repeat(None, _LASTING_FRAMES)):
        if frame is not None:
            time, samples = frame
            offset = offset if time is None else round(time * rate) - length
            length += len(samples)
            waiting.append(samples)
            offsets.append(offset)
        if waiting and (frame is None or len(waiting) == _LASTING_FRAMES):
            yield waiting.popleft(), offsets
            offsets.popleft()
