"""Whole-array steps as plain loops: numba's slice assignment would allocate, and does not vectorise."""

import numpy as np

from gaintables.runtime.internals.compiling import shared, summing
from gaintables.runtime.internals.lanes import WIDTH, Floats, load, store


@shared
def fill(values: Floats, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@shared
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@summing
def mean(values: Floats) -> float:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i]
    return float(total / np.float32(len(values)))


@shared
def shift_down(values: Floats, distance: int) -> None:
    """Drop the first `distance` values. LLVM would not vectorise a copy that overlaps."""
    count = len(values) - distance
    whole = count - count % WIDTH
    for i in range(0, whole, WIDTH):
        store(values, i, load(values, i + distance))
    for i in range(whole, count):
        values[np.uintp(i)] = values[np.uintp(i + distance)]
