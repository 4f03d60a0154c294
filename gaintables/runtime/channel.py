"""The state of one channel: a row of float32 that holds no address, so a copy of it is a copy of the stream.

    CHANNEL | the last frame's input | the overlap-add's sums | the estimator's state

`Plan` gives the positions.
"""

from typing import Any, TypeAlias

import numpy as np

from gaintables.runtime.internals.buffers import view_from
from gaintables.runtime.internals.compiling import inlined
from gaintables.runtime.internals.lanes import Floats

HEADER_WORDS = 32
Channel: TypeAlias = Any  # a record of CHANNEL

_FIELDS = {
    "bad_samples": np.int64,
    "max_attenuation_db": np.float64,
    "target_floor": np.float32,  # that limit as a gain
    "gain_floor": np.float32,  # which follows it
    "has_started": np.int32,  # until then the floor needs no ramp
    "pending": np.int32,  # samples of the unfinished hop
    "frame_count": np.float32,  # frames learnt from; it stops at 2**24
    "is_primed": np.int32,  # whether those began with a recording of the noise
    # The DC offset.
    "offset": np.float32,
    "offset_samples": np.float32,  # that it is the mean of
    # Digital silence. The counts are in samples, and each has a ceiling.
    "last_sample": np.float32,
    "constant_run": np.int32,  # of whole hops that equal it
    "sounding": np.int32,  # since the last silent hop
    "unlearnt": np.int32,  # of partial frames since the last whole one
    # Voice activity.
    "speech_probability": np.float32,  # the mean over the last block that completed a frame
    "block_frames": np.int32,  # completed so far in this block
    "smoothed_spp": np.float32,
    "hangover": np.float32,  # s, for which the channel still counts as speaking
}
CHANNEL = np.dtype({"names": [*_FIELDS], "formats": [*_FIELDS.values()], "itemsize": 4 * HEADER_WORDS}, True)


@inlined
def channel_of(state: Floats) -> Channel:
    return view_from(state, CHANNEL, 0)[0]


def channels_of(states: Floats) -> np.ndarray:
    """The records of (channels, words) states, as a view."""
    return states[:, :HEADER_WORDS].view(CHANNEL)[:, 0]
