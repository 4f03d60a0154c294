"""Times in seconds: a frame's limits, which methods and fitted models share, and time constants."""

import math
from numbers import Real

from gaintables.errors import GaintablesError

# In seconds. They keep a stream's buffers small and its powers within float32.
MIN_HOP, MIN_FRAME, MAX_FRAME = 0.0005, 0.001, 0.25


def smoothing_factor(time: float, hop: float) -> float:
    """The fraction α that a recursive average keeps at each hop: the reverse of `methods.time_constant`."""
    return math.exp(-hop / time) if time else 0.0


def check_range(name: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise GaintablesError(f"{name} must be a number from {low} to {high}, not {value!r}")


def check_durations(frame: float, hop: float, synthesis: float | None) -> None:
    """Refuse times, in seconds, that make no STFT. `synthesis` is None for a window as long as the frame."""
    check_range("frame", frame, MIN_FRAME, MAX_FRAME)
    check_range("hop", hop, MIN_HOP, MAX_FRAME)
    if synthesis is not None:
        check_range("synthesis", synthesis, MIN_FRAME, MAX_FRAME)
    if not 2 * hop <= (synthesis or frame) <= frame:
        raise GaintablesError("frames must overlap: keep 2 * hop <= synthesis <= frame")
