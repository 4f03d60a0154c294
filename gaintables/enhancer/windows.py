"""A method's analysis and synthesis windows, which together return an unchanged spectrum's input."""

from functools import lru_cache

import numpy as np

from gaintables.methods import Method
from gaintables.runtime.internals.lanes import Floats


def _shape(name: str, length: int) -> np.ndarray:
    return np.hamming(length) if name == "hamming" else np.sin(np.pi * np.arange(length) / length)


def windows(method: Method, hop: int) -> tuple[Floats, Floats]:
    """The synthesis window covers the end of the frame, and holds the overlap-add's normalisation."""
    length, short = (
        round(time / method.hop * hop) for time in (method.frame, method.synthesis or method.frame)
    )
    return _windows(method.window, bool(method.synthesis_window), length, short, hop)


@lru_cache(maxsize=16)
def _windows(name: str, has_synthesis: bool, length: int, short: int, hop: int) -> tuple[Floats, Floats]:
    analysis = _shape(name, length)
    synthesis = _shape(name, short)
    if short < length:
        # The slow rise resolves harmonics; the quick fall is all that the output waits for.
        rise = length - short // 2
        analysis = np.concatenate([_shape(name, 2 * rise)[:rise], synthesis[short - short // 2 :]])
        synthesis = synthesis**2 / np.maximum(analysis[-short:], 1e-9)
    if not has_synthesis:
        synthesis = np.ones(short)
    phase = np.arange(short) % hop
    synthesis = synthesis / np.bincount(phase, analysis[-short:] * synthesis)[phase]
    return analysis.astype(np.float32), synthesis.astype(np.float32)
