"""The state that a channel starts from, with or without a recording of the noise."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gaintables.enhancer.blocks import run_block
from gaintables.enhancer.signals import as_noise
from gaintables.errors import GaintablesError
from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.channel import channels_of
from gaintables.runtime.durations import check_range
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.loop import Loop
from gaintables.runtime.plan import Plan


def gain_floor(max_attenuation_db: float) -> float:
    check_range("max_attenuation_db", max_attenuation_db, 0, math.inf)
    return 10 ** (-max_attenuation_db / 20)


def set_limit(channels: np.ndarray, max_attenuation_db: float) -> None:
    """Set the strength in some channels' records."""
    channels["target_floor"] = gain_floor(max_attenuation_db)
    channels["max_attenuation_db"] = max_attenuation_db


def starting_states(
    plan: Plan, channels: int, max_attenuation_db: float, noise: ArrayLike | None = None
) -> Floats:
    """A row for each channel. `noise` has one channel, or that many."""
    states = aligned_zeros(channels, len(plan.initial_state))
    states[:] = plan.initial_state
    set_limit(channels_of(states), max_attenuation_db)
    if noise is not None:
        _prime(plan, states, as_noise(noise, channels))
    elif plan.needs_noise:
        raise GaintablesError(
            "the fixed tracker keeps the profile of a recording of the noise: give one as `noise`"
        )
    return states


def _prime(plan: Plan, states: Floats, noise: np.ndarray) -> None:
    loop, channels, unheard = Loop(plan, states), channels_of(states), states[:, : plan.estimator_at].copy()
    loop.is_priming = True
    while True:
        run_block(loop, noise)
        # Forget the audio in the buffers, and keep what was learnt from it.
        learnt = channels[["frame_count", "is_primed"]].copy()
        states[:, : plan.estimator_at] = unheard
        channels[["frame_count", "is_primed"]] = learnt
        if not (heard := channels["frame_count"].max()):
            least = math.ceil(1000 * (len(plan.stft.analysis_window) + plan.stft.hop) / plan.stft.rate)
            raise GaintablesError(f"noise must hold at least {least} ms that is not digital silence")
        if heard >= plan.estimator.priming_frames:
            return
