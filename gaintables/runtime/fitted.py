"""The fitted estimator: a model's graph as a list of steps, run in order once a frame.

`model/program.py` assembles the steps. Their operands are positions in the scratch, which starts with
a copy of the channel's state.
"""

from typing import Any

import numpy as np

from gaintables.runtime.arrays import fill, mean
from gaintables.runtime.elementary import log2, logistic
from gaintables.runtime.estimator import TINY_POWER, Estimator, Frame
from gaintables.runtime.internals.compiling import compiled, inlined
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    Lanes,
    keep_loops_rolled,
    largest,
    load,
    repeat,
    square_root,
    store,
)
from gaintables.runtime.internals.structs import IntegerMatrix, Vector
from gaintables.runtime.layers import dense, linear, sum_tables

TABLES, PROBABILITY, DENSE, SOFTSIGN, SIGMOID, LINEAR, EMA, START, DIFFERENCE, LOG2, PEAK = range(11)

POWER_FLOOR = 1e-8  # of the wide band's mean: a band that the recording lacks looks the same at any level
JITTER_FLOOR = 2.0**-12
JITTER_ROWS = 4  # of state: the last unit phasor and the mean phase advance, as real and imaginary parts


class Fitted(Estimator):
    steps: IntegerMatrix  # rule, result, channels, width, operands a and b, first part, end of parts
    parts: IntegerMatrix  # three numbers, which `layers.py` describes
    weights: Vector
    gains: IntegerMatrix  # position and width of the nodes that, end to end, are the gain

    wideband_bins: int
    bins: int  # of `power` and `upper_power` together, which start at `power_at`
    jitter_bins: int  # their state is the first
    jitter_rate: float
    power_at: int
    jitter_at: int
    speech_at: int
    cells_at: int  # room for the cells of one step's tables

    @compiled
    def step(self, state: Vector, frame: Frame, scratch: Vector) -> float:
        keep_loops_rolled()
        _copy(state, 0, len(state), scratch, 0)
        _read_spectrum(self, frame, scratch)
        for index in range(len(self.steps)):
            _run_step(self, self.steps[np.uintp(index)], scratch, frame.count == 0)
        _copy(scratch, 0, len(state), state, 0)
        _write_gain(self, frame, scratch)
        return scratch[self.speech_at]


@inlined
def _copy(source: Floats, start: int, count: int, target: Floats, at: int) -> None:
    for k in range(0, count, WIDTH):
        store(target, at + k, load(source, start + k))


@inlined
def _read_spectrum(fitted: Fitted, frame: Frame, scratch: Floats) -> None:
    keep_loops_rolled()
    power, at, known = frame.power, fitted.power_at, len(frame.power)
    floor = np.float32(mean(power[: min(fitted.wideband_bins, known)]) * POWER_FLOOR)
    for k in range(0, fitted.bins, WIDTH):
        store(scratch, at + k, load(power, k) + floor if k < known else repeat(floor))

    # The phase jitter is how far a bin's phase advance strays from its recent mean: log2 |advance − mean|².
    bins, rate, out = fitted.jitter_bins, fitted.jitter_rate, fitted.jitter_at
    for k in range(0, bins, WIDTH):
        real = imag = repeat(0)
        if k < known:
            # Not over `power`: the sum of linked channels has a length of its own.
            real, imag = load(frame.real, k), load(frame.imag, k)
            scale = 1 / square_root(real * real + imag * imag + TINY_POWER + floor)
            real, imag = real * scale, imag * scale
        last_real, last_imag = load(scratch, k), load(scratch, bins + k)
        mean_real, mean_imag = load(scratch, 2 * bins + k), load(scratch, 3 * bins + k)
        miss_real = real * last_real + imag * last_imag - mean_real
        miss_imag = imag * last_real - real * last_imag - mean_imag
        store(scratch, k, real)
        store(scratch, bins + k, imag)
        store(scratch, 2 * bins + k, _flushed(mean_real + miss_real * rate))
        store(scratch, 3 * bins + k, _flushed(mean_imag + miss_imag * rate))
        store(scratch, out + k, log2(miss_real * miss_real + miss_imag * miss_imag + JITTER_FLOOR))


@inlined
def _flushed(x: Lanes) -> Lanes:
    """Rounded to a multiple of 2**-24 or so, so that a mean which decays never becomes denormal."""
    return (x + 1) - 1


@inlined
def _write_gain(fitted: Fitted, frame: Frame, scratch: Floats) -> None:
    keep_loops_rolled()
    gain, floor, done = frame.gain, frame.gain_floor, 0
    for index in range(len(fitted.gains)):
        at, width = fitted.gains[index, 0], min(fitted.gains[index, 1], len(gain) - done)
        for k in range(0, width, WIDTH):
            store(gain, done + k, max(load(scratch, at + k), floor))
        done += width
    # Past the model's bandwidth, speech comes and goes with the speech just inside it.
    if len(gain) > done:
        fill(gain[done:], np.float32(mean(gain[done * 12 // 16 : done * 15 // 16])))


@inlined
def _run_step(fitted: Fitted, step: Any, scratch: Floats, starting: bool) -> None:
    keep_loops_rolled()
    rule, out, channels, width = step[0], np.intp(step[1]), np.intp(step[2]), np.intp(step[3])
    a, b, first, end, size = (
        np.intp(step[4]),
        np.intp(step[5]),
        np.intp(step[6]),
        np.intp(step[7]),
        channels * width,
    )
    if rule <= PROBABILITY:
        sum_tables(fitted.parts, first, end, fitted.weights, scratch, out, width, fitted.cells_at)
    elif rule <= SIGMOID:
        dense(fitted.parts[first:end], fitted.weights, a, b, scratch, out, channels, width)
    elif rule == LINEAR:
        linear(fitted.parts, first, end, fitted.weights, scratch, out)
    elif rule == EMA:
        for k in range(0, size, WIDTH):
            old = load(scratch, out + k)
            store(scratch, out + k, old + (load(scratch, a + k) - old) * load(scratch, b + k))
    elif rule == DIFFERENCE:
        for k in range(0, size, WIDTH):
            store(scratch, out + k, load(scratch, a + k) - load(scratch, b + k))
    elif rule == LOG2:
        for k in range(0, size, WIDTH):
            store(scratch, out + k, log2(load(scratch, a + k)))
    elif rule == PEAK:
        top = load(scratch, a)
        for k in range(WIDTH, size, WIDTH):
            top = max(top, load(scratch, a + k))
        top = repeat(largest(top))
        for k in range(0, size, WIDTH):
            store(scratch, out + k, top)
    elif starting:
        _copy(scratch, a, size, scratch, out)

    if rule == PROBABILITY or rule == SIGMOID:  # noqa: SIM109, numba's `in` is a loop
        for k in range(0, size, WIDTH):
            store(scratch, out + k, logistic(load(scratch, out + k)))
    elif rule == SOFTSIGN:
        for k in range(0, size, WIDTH):
            x = load(scratch, out + k)
            store(scratch, out + k, x / (1 + max(x, 0 - x)))
