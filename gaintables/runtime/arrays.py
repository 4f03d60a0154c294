"""Whole-array steps as plain loops: numba's slice assignment would allocate, and does not vectorise."""

import numpy as np

from gaintables.runtime.internals.compiling import inlined, shared, summing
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


@inlined
def copy_vectors(source: Floats, target: Floats) -> None:
    """`copy`, up to a whole vector past the end. `target` may overlap `source` from below."""
    for i in range(0, len(source), WIDTH):
        store(target, i, load(source, i))
