"""Digital silence, and which frames an estimator may learn from.

A hop is silent if it is constant: zero, a format's idle code, or a held sample. A frame that touches silence
needs a gain, but would teach a noise level that is too low, so it is not learnt from. Where dropouts are so
dense that no whole frame comes, the partial ones are learnt from, with their power made up.
"""

import numpy as np

from gaintables.runtime.channel import Channel
from gaintables.runtime.internals.compiling import inlined, summing
from gaintables.runtime.internals.lanes import Floats

MIN_CONSTANT_RUN = 16  # samples; fewer may be equal by chance
PATIENCE = 3  # frame lengths without a whole frame; one gap spoils at most two
MIN_COVERAGE = 0.2  # of a partial frame that is learnt from


@inlined
def note_hop(channel: Channel, hop: Floats, frame_length: int) -> bool:
    """Count the newest hop into the channel's runs of silence and of sound. Returns whether it is silent."""
    value, same = hop[-1], 1
    while same < len(hop) and hop[np.uintp(same - 1)] == value:
        same += 1
    earlier = channel.constant_run if value == channel.last_sample else 0
    channel.constant_run = min(earlier + same, frame_length + MIN_CONSTANT_RUN) if same == len(hop) else 0
    channel.last_sample = value
    is_silent = channel.constant_run >= (1 if value == 0 else MIN_CONSTANT_RUN)
    channel.sounding = 0 if is_silent else min(channel.sounding + len(hop), frame_length)
    return is_silent


@inlined
def frame_coverage(channel: Channel, samples: Floats, window: Floats, hop: int) -> float:
    """The share of the frame's power that silence has left, or 0 if nothing is to be learnt from it."""
    if channel.sounding == len(window):
        channel.unlearnt = 0
        return 1.0
    if channel.constant_run >= len(window):
        return 0.0
    if channel.unlearnt < PATIENCE * len(window):
        channel.unlearnt += hop
        return 0.0
    coverage = _changing_share(samples, window)
    return coverage if coverage >= MIN_COVERAGE else 0.0


@summing
def _changing_share(samples: Floats, window: Floats) -> float:
    changing = whole = np.float32(0)
    for i in range(len(window) - 1):
        weight = window[i + 1] * window[i + 1]
        whole += weight
        changing += weight if samples[i + 1] != samples[i] else np.float32(0)
    return float(changing / whole)
