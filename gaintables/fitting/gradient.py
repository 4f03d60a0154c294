"""The gradient of a loss by a model's weights: the runtime's steps, undone from last to first.

`by_x` is the loss's derivative by x.
"""

import math
from typing import Any

import numpy as np

from gaintables.model.program import Program, Statistic
from gaintables.runtime import fitted as rules
from gaintables.runtime.arrays import copy, fill
from gaintables.runtime.fitted import Fitted, locate, read_part, read_step, read_table, run_steps
from gaintables.runtime.internals.compiling import compiled, inlined, shared
from gaintables.runtime.internals.lanes import (
    WIDTH,
    Floats,
    Lanes,
    from_bits,
    keep_loops_rolled,
    load,
    load_quads,
    store,
    total,
    where,
)

_LN2 = np.float32(np.log(2))
_LARGEST_CARRY = 1.0  # of a derivative into the previous frame: more is a feedback loop about to overflow


class Trace:
    """A model's run over (frames, bins) powers, with every statistic of every frame kept."""

    def __init__(self, program: Program, powers: Floats) -> None:
        self._fitted = fitted = program.new_fitted()
        self._history = np.empty((len(powers) + 1, len(program.memory)), np.float32)
        self._history[0] = program.memory
        _record(
            fitted,
            np.ascontiguousarray(powers[:, : program.bins]),
            self._history,
            program.memory.copy(),
            np.empty(fitted.scratch_size, np.float32),
        )
        self.gains = self._history[1:, fitted.gain_at : fitted.gain_at + program.bins]
        self.speech = self._history[1:, fitted.presence_at]

    def gradient(self, by_gain: Floats, by_speech: Floats) -> Floats:
        """The derivative by the program's packed weights."""
        by_weight, work = (
            np.zeros_like(self._fitted.weights),
            np.zeros((4, self._history.shape[1]), np.float32),
        )
        _undo_frames(self._fitted, self._history, np.ascontiguousarray(by_gain), by_speech, by_weight, work)
        return by_weight


@compiled
def _record(fitted: Fitted, powers: Floats, history: Floats, memory: Floats, scratch: Floats) -> None:
    for frame in range(len(powers)):
        run_steps(fitted, memory, frame == 0, powers[frame], scratch)
        copy(memory, history[frame + 1])
    for index in range(len(fitted.steps)):
        rule, out, width, a, _, _, _ = read_step(fitted, index)
        if rule == rules.START:
            copy(history[1, a : a + width], history[0, out:])


@compiled
def _undo_frames(
    fitted: Fitted, history: Floats, by_gain: Floats, by_speech: Floats, by_weight: Floats, work: Floats
) -> None:
    memory, by_memory, by_result, scratch = work[0], work[1], work[2], work[3]
    copy(history[-1], memory)
    for frame in range(len(by_gain) - 1, -1, -1):
        copy(history[frame + 1, : fitted.bins], memory)
        for k in range(0, len(by_memory), WIDTH):
            store(by_memory, k, min(max(load(by_memory, k), -_LARGEST_CARRY), _LARGEST_CARRY))
        for k in range(fitted.bins):
            by_memory[fitted.gain_at + k] += by_gain[frame, k]
        by_memory[fitted.presence_at] += by_speech[frame]
        for index in range(len(fitted.steps) - 1, -1, -1):
            step = read_step(fitted, index)
            rule, out, width, _, _, _, _ = step
            if rule == rules.START and frame:
                continue
            # Put back what the step overwrote, so that `memory` is what it read.
            copy(by_memory[out : out + width], by_result)
            fill(by_memory[out : out + width], np.float32(0))
            copy(history[frame, out : out + width], memory[out:])
            _undo_step(
                fitted, step, memory, history[frame + 1, out:], by_result, by_memory, by_weight, scratch
            )


@inlined
def _add(values: Floats, at: int, lanes: Lanes) -> None:
    store(values, at, load(values, at) + lanes)


@shared
def _undo_step(
    fitted: Fitted,
    step: Any,
    memory: Floats,
    result: Floats,
    by_result: Floats,
    by_memory: Floats,
    by_weight: Floats,
    scratch: Floats,
) -> None:
    keep_loops_rolled()
    rule, out, width, a, b, first, end = step
    for k in range(0, width, WIDTH):
        by, value = load(by_result, k), load(result, k)
        if rule <= rules.PROBABILITY:
            if rule == rules.PROBABILITY:
                by = by * value * (1 - value) * _LN2
            for part in range(first, end):
                _undo_table(fitted, part, k, by, memory, by_memory, by_weight, scratch)
        elif rule == rules.MIX:
            start, count, at = read_part(fitted, first + k // WIDTH)
            for i in range(count):
                by_memory[np.uintp(a + start + i)] += total(load(fitted.weights, at + i * WIDTH) * by)
                _add(by_weight, at + i * WIDTH, by * memory[np.uintp(a + start + i)])
        elif rule == rules.FOLLOW:
            _add(by_memory, out + k, by * (1 - load(memory, b + k)))
            _add(by_memory, a + k, by * load(memory, b + k))
            _add(by_memory, b + k, by * (load(memory, a + k) - load(memory, out + k)))
        elif rule == rules.DIFFERENCE:
            _add(by_memory, a + k, by)
            _add(by_memory, b + k, 0 - by)
        elif rule == rules.LOG2:
            _add(by_memory, a + k, by / (load(memory, a + k) * _LN2))
        elif rule == rules.START:
            _add(by_memory, a + k, by)
        else:
            by_memory[a + np.argmax(memory[a : a + width])] += total(by)


@inlined
def _undo_table(
    fitted: Fitted,
    part: int,
    k: int,
    by: Lanes,
    memory: Floats,
    by_memory: Floats,
    by_weight: Floats,
    scratch: Floats,
) -> None:
    weights = fitted.weights
    x, y, table = read_part(fitted, part)
    position, u, v = locate(read_table(weights, table), load(memory, x + k), load(memory, y + k))
    _, c1, c2, c3 = load_quads(weights, position)
    for operand, axis, slope in (x, table, c1 + c3 * v), (y, table + 3, c2 + c3 * u):
        place = load(memory, operand + k) * weights[axis] + weights[axis + 1]
        _add(
            by_memory,
            operand + k,
            where((place > 0) & (place < weights[axis + 2]), by * slope * weights[axis], 0),
        )

    store(scratch, 4 * WIDTH, from_bits(position))
    for corner, term in enumerate((by, by * u, by * v, by * u * v)):
        store(scratch, corner * WIDTH, term)
    positions = scratch[4 * WIDTH : 5 * WIDTH].view(np.int32)
    for lane in range(WIDTH):
        for corner in range(4):
            by_weight[np.uintp(positions[lane] + corner)] += scratch[corner * WIDTH + lane]


def unpack(program: Program, statistic: Statistic, by_weight: Floats) -> list[Floats]:
    """The derivative by each of a statistic's arrays, from that by the packed weights."""
    parts = program.parts[program.parts_of[statistic.name]]
    by_arrays = [np.zeros_like(array) for array in statistic.weights]
    if statistic.rule == "mix":
        for block, (start, count, at) in enumerate(parts):
            columns = slice(block * WIDTH, (block + 1) * WIDTH)
            by_arrays[0][start : start + count, columns] = by_weight[at : at + count * WIDTH].reshape(
                -1, WIDTH
            )
    else:
        for by_node, (_, _, at) in zip(by_arrays, parts, strict=True):
            shape = (*by_node[1:, 1:].shape, 4)
            c0, c1, c2, c3 = np.moveaxis(
                by_weight[at + rules.TABLE_HEADER :][: math.prod(shape)].reshape(shape), -1, 0
            )
            by_node[:-1, :-1] += c0 - c1 - c2 + c3
            by_node[1:, :-1] += c1 - c3
            by_node[:-1, 1:] += c2 - c3
            by_node[1:, 1:] += c3
    return by_arrays
