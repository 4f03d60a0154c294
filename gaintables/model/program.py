"""A fitted model's statistics, and their assembly into the arrays that `fitted.py` runs.

Each statistic is a vector over bins or bands, made by one rule from the statistics that it names:

    constant      its weights
    tables        the sum of bilinear tables, one for each pair of inputs
    probability   the logistic function of that sum, which is in log2 odds
    follow        a recursive average: moves towards input 1 by the fraction input 2, and starts at input 1
    mix           weighted sums over frequency: input @ weights
    difference    input 1 minus input 2
    log2          of the input
    peak          the input's largest value, in every place

"power" is the frame's spectrum. A statistic that is named before its turn has the previous frame's value, and
one that is wider than its reader is read from its start. The last three are the results: "speech", the
probability that the frame holds speech, and "gain" and "upper_gain", for the lower bins and for the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.runtime import fitted
from gaintables.runtime.cells import aligned_zeros, expand
from gaintables.runtime.internals.lanes import WIDTH, Floats, padded

RULES = {
    name: getattr(fitted, name.upper())
    for name in ("tables", "probability", "follow", "mix", "difference", "log2", "peak")
}
_MOST_STATISTICS, _MOST_WIDTH, _MOST_NODES = 256, 2048, 256


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    rule: str
    inputs: tuple[str, ...]
    width: int
    weights: tuple[Floats, ...] = ()
    span: tuple[float, float] = (0, 1)  # of a table's axis over this statistic

    @property
    def is_tables(self) -> bool:
        return self.rule in ("tables", "probability")


def _fits(statistic: Statistic, widths: dict[str, int]) -> bool:
    """Whether its inputs and weights have the sizes that its step reads: the steps check nothing."""
    width, inputs = statistic.width, [widths.get(name, 0) for name in statistic.inputs]
    shapes = [array.shape for array in statistic.weights]
    finite = all(np.isfinite(array).all() for array in (np.array(statistic.span), *statistic.weights))
    if not (finite and all(inputs) and statistic.span[0] < statistic.span[1]):
        return False
    match statistic.rule:
        case "constant":
            return not inputs and shapes == [(width,)]
        case "mix":
            return len(inputs) == 1 and shapes == [(inputs[0], width)]
        case "tables" | "probability":
            grids = all(len(shape) == 2 and 1 < min(shape) <= max(shape) <= _MOST_NODES for shape in shapes)
            distinct = all(
                x != y for x, y in zip(statistic.inputs[::2], statistic.inputs[1::2], strict=False)
            )
            operands = 2 * len(shapes) if grids and distinct and "power" not in statistic.inputs else 0
        case "log2" | "peak":
            operands = 0 if shapes else 1
        case _:
            operands = 2 if statistic.rule in RULES and not shapes else 0
    return 0 < len(inputs) == operands and min(inputs) >= width


def _check(statistics: Sequence[Statistic], bins: int) -> None:
    widths = {"power": bins} | {statistic.name: statistic.width for statistic in statistics}
    if not len(statistics) == len(widths) - 1 <= _MOST_STATISTICS:
        raise GaintablesError(f"a model has up to {_MOST_STATISTICS} statistics, each with its own name")
    if not all(isinstance(n, int) and 0 < n <= _MOST_WIDTH and n % WIDTH == 0 for n in widths.values()):
        raise GaintablesError(f"a model's bins and bands are multiples of {WIDTH}, up to {_MOST_WIDTH}")
    for statistic in statistics:
        if not _fits(statistic, widths):
            raise GaintablesError(
                f"the statistic {statistic.name!r} does not fit its rule: fit the model again"
            )
    last = [(statistic.name, statistic.rule) for statistic in statistics[-3:]]
    expected = [("speech", "probability"), ("gain", "probability"), ("upper_gain", "mix")]
    if last != expected or widths["gain"] + widths["upper_gain"] != bins:
        raise GaintablesError("a model ends with speech, and then gain and upper_gain, which cover the bins")


class Program:
    """Statistics as the steps, parts and weights of `Fitted`, and the memory that a stream starts from."""

    def __init__(self, statistics: Sequence[Statistic], bins: int) -> None:
        _check(statistics, bins)
        self.statistics, self.bins = statistics, bins
        self._spans = {statistic.name: statistic.span for statistic in self.statistics}
        self._widths = {"power": bins} | {statistic.name: statistic.width for statistic in statistics}
        starts = np.cumsum([0, *self._widths.values()])
        self.positions = dict(zip(self._widths, map(int, starts[:-1]), strict=True))
        self.memory = aligned_zeros(starts[-1])
        self._steps: list[list[int]] = []
        self._parts: list[tuple[int, int, int]] = []
        self._weights: list[Floats] = []
        self._size = 0
        self.parts_of: dict[str, range] = {}
        self.weights_of: dict[str, slice] = {}
        for statistic in self.statistics:
            self._add(statistic)
        self._most_cells = max(s.width * len(s.weights) for s in statistics if s.is_tables)
        self.steps = np.array(self._steps, np.int32)
        self.parts = np.array(self._parts, np.int32)
        self.weights = np.concatenate(self._weights, out=aligned_zeros(self._size))

    def new_fitted(self, priming_frames: float = 0) -> fitted.Fitted:
        """An estimator that shares this program's arrays."""
        return fitted.Fitted(
            initial_state=self.memory,
            scratch_size=3 * self._most_cells,
            priming_frames=priming_frames,
            steps=self.steps,
            parts=self.parts,
            weights=self.weights,
            bins=self.bins,
            gain_at=self.positions["gain"],
            presence_at=self.positions["speech"],
        )

    def _add(self, statistic: Statistic) -> None:
        out, first, first_weight = self.positions[statistic.name], len(self._parts), self._size
        inputs = [self.positions[name] for name in statistic.inputs]
        match statistic.rule:
            case "constant":
                self.memory[out : out + statistic.width] = statistic.weights[0]
            case "tables" | "probability":
                for index, nodes in enumerate(statistic.weights):
                    self._add_table(statistic.inputs[2 * index], statistic.inputs[2 * index + 1], nodes)
            case "mix":
                self._add_mix(statistic.weights[0])
        self.parts_of[statistic.name] = range(first, len(self._parts))
        self.weights_of[statistic.name] = slice(first_weight, self._size)
        if inputs:
            rule = RULES[statistic.rule]
            self._steps.append([rule, out, statistic.width, inputs[0], inputs[-1], first, len(self._parts)])
        for follower in self.statistics:
            if follower.rule == "follow" and follower.inputs[0] == statistic.name:
                self._steps.append(
                    [fitted.START, self.positions[follower.name], follower.width, out, 0, 0, 0]
                )

    def _add_table(self, x: str, y: str, nodes: Floats) -> None:
        rows, columns = np.subtract(nodes.shape, 1)
        packed = np.zeros(fitted.TABLE_HEADER + 4 * rows * columns, np.float32)
        for at, name, cells in (0, x, rows), (3, y, columns):
            low, high = self._spans[name]
            scale = cells / (high - low)
            packed[at : at + 3] = scale, -low * scale, np.nextafter(np.float32(cells), np.float32(0))
        packed[6] = 4 * columns
        expand(nodes, packed[fitted.TABLE_HEADER :])
        self._add_part(self.positions[x], self.positions[y], packed)

    def _add_mix(self, matrix: Floats) -> None:
        for block in np.split(matrix, matrix.shape[1] // WIDTH, axis=1):
            used = np.flatnonzero(block.any(axis=1))
            start, end = (used[0], used[-1] + 1) if len(used) else (0, 0)
            count = -(-(end - start) // 4) * 4
            start = min(start, len(matrix) - count)
            self._add_part(start, count, block[start : start + count])

    def _add_part(self, a: int, b: int, weights: Floats) -> None:
        self._parts.append((a, b, self._size))
        self._weights += weights.ravel(), np.zeros(-weights.size % WIDTH, np.float32)
        self._size += padded(weights.size)
