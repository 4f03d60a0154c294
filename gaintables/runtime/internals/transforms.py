"""rocket-fft's low-level calls, which check nothing and allocate no result. All are orthonormal.

Each takes one frame, or a batch with a row for each.
"""

from typing import Any

import numpy as np
import rocket_fft

from gaintables.runtime.internals.compiling import inlined

# The library puts the frames of a batch side by side in vector lanes, at 40 % of the cost each.
BATCH = 8
# Past this size its call for one lone DFT rounds otherwise than a batch, and output would depend on blocking.
MAX_LONE_DFT = 1000
_AXES = np.array([[0], [1]])


def fast_size(length: int) -> int:
    """The first even size from `length` on that has only small prime factors."""
    return 2 * rocket_fft.good_size(-(-length // 2), True)


@inlined
def real_fft(frames: Any, spectra: Any) -> None:
    rocket_fft.r2c(frames, spectra, _AXES[frames.ndim - 1], True, _scale(frames), 1)


@inlined
def inverse_real_fft(spectra: Any, frames: Any) -> None:
    rocket_fft.c2r(spectra, frames, _AXES[frames.ndim - 1], False, _scale(frames), 1)


@inlined
def dct(source: Any, target: Any, kind: int) -> None:
    """Type 2, or its inverse, type 3."""
    scale = _scale(source) * np.float32(np.sqrt(0.5))
    rocket_fft.dct(source, target, _AXES[source.ndim - 1], kind, scale, True, 1)


@inlined
def _scale(frames: Any) -> Any:
    return np.float32(1 / np.sqrt(frames.shape[-1]))
