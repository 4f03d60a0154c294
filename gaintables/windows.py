"""A method's analysis and synthesis windows, which together return an unchanged spectrum's input."""

import numpy as np

from gaintables.methods import Method
from gaintables.runtime.lanes import Floats


def _shape(name: str, length: int) -> np.ndarray:
    return np.hamming(length) if name == "hamming" else np.sin(np.pi * np.arange(length) / length)


def windows(method: Method, hop: int) -> tuple[Floats, Floats]:
    """The synthesis window covers the end of the frame, and holds the overlap-add's normalisation."""
    length, short = (
        round(time / method.hop * hop) for time in (method.frame, method.synthesis or method.frame)
    )
    analysis = _shape(method.window, length)
    synthesis = _shape(method.window, short)
    if short < length:
        # The slow rise resolves harmonics; the quick fall is all that the output waits for.
        rise = length - short // 2
        analysis = np.concatenate([_shape(method.window, 2 * rise)[:rise], synthesis[short - short // 2 :]])
        synthesis = synthesis**2 / np.maximum(analysis[-short:], 1e-9)
    if not method.synthesis_window:
        synthesis = np.ones(short)
    phase = np.arange(short) % hop
    synthesis = synthesis / np.bincount(phase, analysis[-short:] * synthesis)[phase]
    return analysis.astype(np.float32), synthesis.astype(np.float32)
