"""The fitted estimator: a list of recursive statistics and tables, updated in order once a frame.

`program.py` says what each rule means, and assembles the steps.
"""

from typing import Any

import numpy as np

from gaintables.runtime.arrays import copy, fill, mean
from gaintables.runtime.elementary import log2, logistic
from gaintables.runtime.estimator import Estimator, Frame
from gaintables.runtime.internals.compiling import compiled, inlined, shared
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    Lanes,
    bits_of,
    from_bits,
    keep_loops_rolled,
    largest,
    load,
    load_quads,
    repeat,
    store,
    to_float,
    truncate,
)
from gaintables.runtime.internals.structs import IntegerMatrix, Vector
from gaintables.runtime.kernel import bilinear

TABLES, PROBABILITY, FOLLOW, START, MIX, DIFFERENCE, LOG2, PEAK = range(8)

# A table's weights start with each axis's scale, offset and last position, and the words in a row of cells.
TABLE_HEADER = 8
_POWER_FLOOR = 1e-8  # of the frame's mean: a band that the recording lacks looks the same at any level


class Fitted(Estimator):
    """Its state holds every statistic, starting with the power spectrum; operands are positions in it."""

    steps: IntegerMatrix  # rule, result, width, operands a and b, first part, end of parts
    # A table's operands x and y, or a mix's first input and its number of inputs; then the weights' position.
    parts: IntegerMatrix
    weights: Vector
    bins: int
    gain_at: int
    presence_at: int

    @compiled
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> float:
        run_steps(self, state, frame.count == 0, frame.power, scratch)
        gain, bins, floor = frame.gain, self.bins, frame.gain_floor
        for k in range(0, min(bins, len(gain)), WIDTH):
            store(gain, k, max(load(state, self.gain_at + k), floor))
        # The model ends at 8 kHz. Speech above that comes and goes with the speech from 6 to 7.5 kHz.
        if len(gain) > bins:
            fill(gain[bins:], np.float32(mean(gain[bins * 12 // 16 : bins * 15 // 16])))
        return state[self.presence_at]


@inlined
def read_table(weights: Floats, table: int) -> Any:
    """The x axis, the y axis, the words in a row of cells and the first cell's position."""
    header = weights[np.uintp(table) :]
    x_axis, y_axis = (header[0], header[1], header[2]), (header[3], header[4], header[5])
    return x_axis, y_axis, np.int32(header[6]), table + TABLE_HEADER


@inlined
def locate(table: Any, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The position of a table's cell among the weights, and the fractions (u, v) of it."""
    (x_scale, x_offset, x_last), (y_scale, y_offset, y_last), row_words, start = table
    x, y = min(max(x * x_scale + x_offset, 0), x_last), min(max(y * y_scale + y_offset, 0), y_last)
    row, column = truncate(x), truncate(y)
    return row * row_words + (column << 2) + start, x - to_float(row), y - to_float(column)


@inlined
def _sum_tables(fitted: Fitted, memory: Floats, step: Any, located: Floats) -> None:
    """In two passes, as in the lookup kernel."""
    keep_loops_rolled()
    rule, out, width, _, _, first, end = step
    weights, at = fitted.weights, 0
    for part in range(first, end):
        x, y, start = read_part(fitted, part)
        table = read_table(weights, start)
        for k in range(0, width, WIDTH):
            position, u, v = locate(table, load(memory, x + k), load(memory, y + k))
            store(located, at, from_bits(position))
            store(located, at + WIDTH, u)
            store(located, at + 2 * WIDTH, v)
            at += 3 * WIDTH
    for k in range(0, width, WIDTH):
        total = repeat(0)
        for part in range(end - first):
            at = 3 * (part * width + k)
            cell = load_quads(weights, bits_of(load(located, at)))
            total = total + bilinear(cell, load(located, at + WIDTH), load(located, at + 2 * WIDTH))
        store(memory, out + k, total)
    if rule == PROBABILITY:
        for k in range(0, width, WIDTH):
            store(memory, out + k, logistic(load(memory, out + k)))


@inlined
def _mix(fitted: Fitted, memory: Floats, step: Any) -> None:
    """A banded matrix product; four sums hide the latency of an addition."""
    keep_loops_rolled()
    _, out, _, a, _, first, end = step
    weights = fitted.weights
    for part in range(first, end):
        start, count, at = read_part(fitted, part)
        i, stop = a + start, a + start + count
        s0 = s1 = s2 = s3 = repeat(0)
        while i < stop:
            s0 = s0 + load(weights, at) * memory[np.uintp(i)]
            s1 = s1 + load(weights, at + WIDTH) * memory[np.uintp(i + 1)]
            s2 = s2 + load(weights, at + 2 * WIDTH) * memory[np.uintp(i + 2)]
            s3 = s3 + load(weights, at + 3 * WIDTH) * memory[np.uintp(i + 3)]
            i, at = i + 4, at + 4 * WIDTH
        store(memory, out + (part - first) * WIDTH, (s0 + s1) + (s2 + s3))


@inlined
def read_step(fitted: Fitted, index: int) -> Any:
    row = fitted.steps[np.uintp(index)]
    return (
        np.intp(row[0]),
        np.intp(row[1]),
        np.intp(row[2]),
        np.intp(row[3]),
        np.intp(row[4]),
        np.intp(row[5]),
        np.intp(row[6]),
    )


@inlined
def read_part(fitted: Fitted, index: int) -> Any:
    row = fitted.parts[np.uintp(index)]
    return np.intp(row[0]), np.intp(row[1]), np.intp(row[2])


@inlined
def _run_step(fitted: Fitted, memory: Floats, step: Any, starting: bool, scratch: Floats) -> None:
    keep_loops_rolled()
    rule, out, width, a, b, _, _ = step
    if rule <= PROBABILITY:
        _sum_tables(fitted, memory, step, scratch)
    elif rule == MIX:
        _mix(fitted, memory, step)
    elif rule == FOLLOW:
        for k in range(0, width, WIDTH):
            old = load(memory, out + k)
            store(memory, out + k, old + (load(memory, a + k) - old) * load(memory, b + k))
    elif rule == DIFFERENCE:
        for k in range(0, width, WIDTH):
            store(memory, out + k, load(memory, a + k) - load(memory, b + k))
    elif rule == LOG2:
        for k in range(0, width, WIDTH):
            store(memory, out + k, log2(load(memory, a + k)))
    elif rule == START:
        if starting:
            copy(memory[a : a + width], memory[out:])
    else:
        top = load(memory, a)
        for k in range(WIDTH, width, WIDTH):
            top = max(top, load(memory, a + k))
        top = repeat(largest(top))
        for k in range(0, width, WIDTH):
            store(memory, out + k, top)


@shared
def run_steps(fitted: Fitted, memory: Floats, starting: bool, power: Floats, scratch: Floats) -> None:
    keep_loops_rolled()
    bins = fitted.bins
    known = min(bins, len(power))
    floor = mean(power[:known]) * _POWER_FLOOR
    for k in range(0, bins, WIDTH):
        store(memory, k, load(power, k) + floor if k < known else repeat(floor))

    for index in range(len(fitted.steps)):
        _run_step(fitted, memory, read_step(fitted, index), starting, scratch)
