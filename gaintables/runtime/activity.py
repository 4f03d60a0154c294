"""Voice activity detection (VAD): a steady decision from the frames' probabilities of speech."""

import numpy as np

from gaintables.runtime.channel import Channel
from gaintables.runtime.internals.compiling import inlined

SMOOTHING_TIME = 0.03  # s; a click or one odd frame does not reach the threshold
START_THRESHOLD, HOLD_THRESHOLD = 0.7, 0.5
HANGOVER = 0.4  # s; it bridges the pauses between words


@inlined
def note_probability(channel: Channel, probability: float, hop_seconds: float) -> None:
    """Count a frame into the block's mean probability, and into the decision."""
    channel.block_frames += 1
    channel.speech_probability += (probability - channel.speech_probability) / channel.block_frames

    step = hop_seconds / (hop_seconds + np.float32(SMOOTHING_TIME))
    # The floor keeps a long silence from making it denormal.
    channel.smoothed_spp += (max(probability, 1e-6) - channel.smoothed_spp) * step
    threshold = HOLD_THRESHOLD if channel.hangover > 0 else START_THRESHOLD
    channel.hangover = (
        HANGOVER if channel.smoothed_spp > threshold else max(channel.hangover - hop_seconds, 0)
    )
