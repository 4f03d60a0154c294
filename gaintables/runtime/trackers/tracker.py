"""What every noise tracker is."""

import numpy as np

from gaintables.runtime.estimator import Frame
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import WIDTH, Floats, load, store
from gaintables.runtime.internals.structs import Struct, Vector, virtual
from gaintables.runtime.stft import Stft


class Tracker(Struct, frozen=True):
    """Its state starts with the noise PSD, which is first the mean of the frames that are taken for noise."""

    initial_state: Vector
    scratch_size: int
    needs_samples: bool  # see `Frame.hops`
    startup_frames: float  # taken for noise, unless a recording of it came first

    @virtual
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> None:
        """Update the noise PSD by a frame that may hold speech."""
        raise NotImplementedError


class FixedTracker(Tracker):
    """Keeps its first estimate."""

    def __init__(self, stft: Stft, **settings: object) -> None:
        super().__init__(initial_state=np.zeros(stft.width, np.float32), **settings)

    @compiled
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> None:
        pass


@inlined
def track_noise(tracker: Tracker, state: Floats, frame: Frame, scratch: Floats) -> None:
    if frame.is_noise or (frame.count < tracker.startup_frames and not frame.is_primed):
        power, share = frame.power, 1 / (frame.count + 1)
        for k in range(0, len(power), WIDTH):
            store(state, k, load(state, k) * (1 - share) + load(power, k) * share)
    else:
        tracker.step(state, frame, scratch)
