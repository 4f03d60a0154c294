"""Everything that the streams of one method and rate share."""

import numpy as np

from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import HEADER_WORDS
from gaintables.runtime.estimator import Estimator
from gaintables.runtime.internals.lanes import WIDTH, padded
from gaintables.runtime.internals.structs import Struct, Vector
from gaintables.runtime.stft import Stft


class Plan(Struct, frozen=True):
    """Lengths are in samples."""

    stft: Stft
    estimator: Estimator
    latency: int
    hop_seconds: float
    needs_noise: bool  # a recording of it, before the audio
    linked: int  # channels that share each gain
    offset_span: float  # that the DC offset is averaged over; 0 leaves the offset in the frames

    initial_state: Vector  # of a channel; `channel.py` gives the layout
    sums_at: int
    estimator_at: int

    def __init__(self, stft: Stft, estimator: Estimator, **settings: object) -> None:
        # Vectors spill past the end of the input and of the sums.
        sums_at = HEADER_WORDS + padded(len(stft.analysis_window)) + WIDTH
        estimator_at = sums_at + padded(len(stft.synthesis_window)) + WIDTH
        state = aligned_zeros(estimator_at + padded(len(estimator.initial_state)))
        np.copyto(state[estimator_at:][: len(estimator.initial_state)], estimator.initial_state)
        super().__init__(
            stft=stft,
            estimator=estimator,
            latency=len(stft.synthesis_window) - 1,
            hop_seconds=stft.hop / stft.rate,
            initial_state=state,
            sums_at=sums_at,
            estimator_at=estimator_at,
            **settings,
        )
