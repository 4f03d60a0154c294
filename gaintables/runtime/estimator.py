"""The one interface between the frame loop and whatever decides the gain."""

import numpy as np

from gaintables.runtime.cells import aligned_zeros
from gaintables.runtime.internals.compiling import compiled, shared
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.internals.structs import Matrix, Struct, Vector, virtual

TINY_POWER = np.float32(1e-32)  # keeps every ratio finite


class Frame(Struct):
    """What a step is given, and the gain that it writes. The arrays are padded to whole vectors of bins."""

    power: Vector  # |Y|² + TINY_POWER; of linked channels, the mean
    # Y; of linked channels, the sum weighted by 1, 1/2, 1/3..., so that opposite phases do not cancel.
    real: Vector
    imag: Vector  # zero for the DCT
    gain: Vector
    hops: Matrix  # if the estimator `needs_samples`: each linked channel's newest, without the DC offset

    count: float  # of the frames that the state has learnt from
    is_noise: bool  # priming: the frame is from a recording of the noise alone
    is_primed: bool  # the state has heard such a recording
    gain_floor: float  # the loop applies it after the step, and it may differ from frame to frame

    @classmethod
    def of_width(cls, width: int) -> "Frame":
        return cls(**dict(zip(("power", "real", "imag", "gain"), aligned_zeros(4, width), strict=True)))


class Estimator(Struct, frozen=True):
    """Settings that streams share. A channel's state and a stream's scratch space are arguments."""

    initial_state: Vector  # whole vectors long
    scratch_size: int  # floats, which keep nothing from one frame to the next
    priming_frames: float  # a shorter recording of the noise is repeated until this many have been heard
    needs_samples: bool
    min_gain: float  # the lowest that a step gives, which the DC offset gets too

    @virtual
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> float:
        """Update `state`, fill `frame.gain`, and return the probability that the frame holds speech."""
        raise NotImplementedError

    @virtual
    @compiled
    def apply(self, state: Vector, frame: Frame, scratch: Vector, spectrum: Vector) -> None:
        """Change one channel's spectrum after `step`."""
        apply_gain(frame.gain, spectrum)


@shared
def apply_gain(gain: Floats, spectrum: Floats) -> None:
    """A spectrum that is longer than the gain is complex."""
    if len(spectrum) > len(gain):
        for k in range(len(gain)):
            value = gain[k]
            spectrum[2 * k] *= value
            spectrum[2 * k + 1] *= value
    else:
        for k in range(len(gain)):
            spectrum[k] *= gain[k]
