"""Assembling a graph into the steps, parts and weights that `runtime/fitted.py` runs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from gaintables.model.graph import DENSE_RULES, Node, Shape, averages_of, banded_blocks, stateful
from gaintables.runtime import fitted
from gaintables.runtime.cells import aligned_zeros, expand
from gaintables.runtime.internals.lanes import WIDTH, Floats, padded
from gaintables.runtime.layers import LINEAR_GROUP, TABLE_HEADER


class Layout:
    """Where each node lies in a step's memory: the state first, and then places that nodes share in turn.

    `inputs` are those that the nodes read, and `results` must outlive the last step.
    """

    def __init__(self, nodes: Sequence[Node], inputs: Mapping[str, Shape], results: Sequence[str]) -> None:
        self.positions: dict[str, int] = {}
        self.size = fitted.JITTER_ROWS * inputs.get("phase_jitter", (1, 0))[1]
        self._sizes = {name: math.prod(shape) for name, shape in inputs.items()}
        self._sizes |= {node.name: math.prod(node.shape) for node in nodes}
        lasting = stateful(nodes)
        for node in nodes:
            if node in lasting or node.rule == "constant":
                self.positions[node.name] = self.size
                self.size += self._sizes[node.name]
        self.state_size = self.size

        last_read = {name: turn for turn, node in enumerate(nodes) for name in node.inputs}
        last_read |= dict.fromkeys(results, len(nodes))
        alive: list[str] = []
        for turn, name in enumerate([*inputs, *(node.name for node in nodes)], -len(inputs)):
            alive = [other for other in alive if max(last_read.get(other, 0), 0) >= turn]
            if name not in self.positions:
                self.positions[name] = self._gap(self._sizes[name], alive)
                self.size = max(self.size, self.positions[name] + self._sizes[name])
                alive.append(name)

    def _gap(self, size: int, alive: list[str]) -> int:
        start = self.state_size
        for name in sorted(alive, key=self.positions.__getitem__):
            if self.positions[name] - start >= size:
                break
            start = self.positions[name] + self._sizes[name]
        return start


class Program:
    def __init__(
        self,
        nodes: Sequence[Node],
        inputs: Mapping[str, Shape],
        results: Sequence[str],
        spans: Mapping[str, tuple[float, float]],
    ) -> None:
        self.layout = Layout(nodes, inputs, results)
        self.initial_state = aligned_zeros(self.layout.state_size)
        self._spans, self._shapes = spans, {**inputs, **{node.name: node.shape for node in nodes}}
        self._steps: list[list[int]] = []
        self._parts: list[tuple[int, int, int]] = []
        self._weights: list[Floats] = []
        self._weight_count = 0
        for node in nodes:
            self._add(node)
            for average in averages_of(node, nodes):
                self._add_step(fitted.START, average, self.layout.positions[node.name], 0, len(self._parts))
        self.steps = np.array(self._steps, np.int32).reshape(-1, 8)
        self.parts = np.array(self._parts, np.int32).reshape(-1, 3)
        self.weights = np.concatenate(
            [aligned_zeros(0), *self._weights], out=aligned_zeros(self._weight_count)
        )
        # A table's lookup keeps three numbers between its passes.
        self.cell_floats = max((3 * n.width * len(n.weights) for n in nodes if n.is_tables), default=0)

    def _add(self, node: Node) -> None:
        first, operands = len(self._parts), [self.layout.positions[name] for name in node.inputs]
        if node.rule == "constant":
            self.initial_state[self.layout.positions[node.name] :][: node.width] = node.weights[0]
            return
        if node.is_tables:
            for index, grid in enumerate(node.weights):
                pair = slice(2 * index, 2 * index + 2)
                x, y = operands[pair]
                self._parts.append((x, y, self._add_table(node.inputs[pair], grid)))
        elif node.rule == "linear":
            self._add_linear(node, operands[0])
        elif node.rule in DENSE_RULES:
            for name, start in zip(node.inputs, operands, strict=True):
                self._parts += [(start + i * node.width, 0, 0) for i in range(self._shapes[name][0])]
            matrix, bias = node.weights
            bias = np.broadcast_to(bias.reshape(node.channels, -1), node.shape)
            operands = [self._add_weights(matrix), self._add_weights(bias)]
        self._add_step(getattr(fitted, node.rule.upper()), node, operands[0], operands[-1], first)

    def _add_step(self, rule: int, node: Node, a: int, b: int, first_part: int) -> None:
        self._steps.append(
            [rule, self.layout.positions[node.name], *node.shape, a, b, first_part, len(self._parts)]
        )

    def _add_table(self, axes: Sequence[str], grid: Floats) -> int:
        rows, columns = np.subtract(grid.shape, 1)
        packed = np.zeros(TABLE_HEADER + 4 * rows * columns, np.float32)
        for at, name, cells in (0, axes[0], rows), (3, axes[1], columns):
            low, high = self._spans[name]
            scale = cells / (high - low)
            packed[at : at + 3] = scale, -low * scale, np.nextafter(np.float32(cells), np.float32(0))
        packed[6] = 4 * columns
        expand(grid, packed[TABLE_HEADER:])
        return self._add_weights(packed)

    def _add_linear(self, node: Node, source: int) -> None:
        matrix = node.weights[0]
        blocks = [
            (start, len(rows), self._add_weights(rows))
            for start, rows in banded_blocks(matrix, WIDTH, LINEAR_GROUP)
        ]
        # A matrix that spans one channel serves each in turn.
        for repeat in range(math.prod(node.shape) // matrix.shape[1]):
            self._parts += [(source + repeat * len(matrix) + start, count, at) for start, count, at in blocks]

    def _add_weights(self, weights: Floats) -> int:
        at = self._weight_count
        self._weights += weights.ravel(), np.zeros(-weights.size % WIDTH, np.float32)
        self._weight_count += padded(weights.size)
        return at
