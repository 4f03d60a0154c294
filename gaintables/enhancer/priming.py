"""The state that a channel starts from, with or without a recording of the noise."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gaintables.enhancer.signals import as_noise, packed
from gaintables.errors import GaintablesError
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import channels_of
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.loop import Loop, compiled_process
from gaintables.runtime.plan import Plan
from gaintables.runtime.samples import ENCODINGS


def starting_states(plan: Plan, channels: int, gain_floor: float, noise: ArrayLike | None = None) -> Floats:
    """A row for each channel. `noise` has one channel, or that many."""
    states = aligned_zeros(channels, len(plan.initial_state))
    states[:] = plan.initial_state
    channels_of(states)["gain_floor"] = gain_floor
    if noise is not None:
        _prime(plan, states, packed(as_noise(noise, channels)))
    return states


def _prime(plan: Plan, states: Floats, noise: np.ndarray) -> None:
    loop, channels, unheard = Loop(plan, states), channels_of(states), states[:, : plan.estimator_at].copy()
    loop.is_priming = True
    while True:
        compiled_process()(loop, noise, np.empty_like(noise), ENCODINGS[noise.dtype], *noise.shape, 1)
        # Forget the audio in the buffers, and keep what was learnt from it.
        learnt = channels[["frame_count", "is_primed"]].copy()
        states[:, : plan.estimator_at] = unheard
        channels[["frame_count", "is_primed"]] = learnt
        if not (heard := channels["frame_count"].max()):
            least = math.ceil(1000 * (len(plan.stft.analysis_window) + plan.stft.hop) / plan.stft.rate)
            raise GaintablesError(f"noise must hold at least {least} ms that is not digital silence")
        if heard >= plan.estimator.priming_frames:
            return
