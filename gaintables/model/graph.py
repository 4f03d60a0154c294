"""A fitted model's graph: nodes that are updated in order, once a frame. docs/fitting.md defines the rules.

A node is a (channels, width) array over bins, bands or pitches, which one rule makes from the nodes that it
names. One that is named before its turn has the previous frame's value.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gaintables.errors import GaintablesError
from gaintables.runtime.internals.lanes import WIDTH, Floats, padded

TABLE_RULES = "tables", "probability"
DENSE_RULES = "dense", "softsign", "sigmoid"
MAX_NODES, MAX_WIDTH, MAX_CHANNELS, MAX_AXIS_POINTS = 256, 2048, 64, 256

# The input `power` ends here, and `upper_power` goes on to the model's bandwidth.
WIDEBAND_HERTZ = 8000
JITTER_HERTZ = 2000  # the input `phase_jitter` ends here
JITTER_SECONDS = 0.04  # the time constant of the mean phase advance that it is measured against
JITTER_SPAN = (-12, 2)

Shape = tuple[int, int]  # channels, width


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    rule: str
    inputs: tuple[str, ...]
    width: int
    weights: tuple[Floats, ...] = ()
    span: tuple[float, float] = (0, 1)  # its usual values, and so the axis of a table that reads it
    channels: int = 1
    trainable: bool = False

    @property
    def shape(self) -> Shape:
        return self.channels, self.width

    @property
    def is_tables(self) -> bool:
        return self.rule in TABLE_RULES


def input_shapes(frame: float, bandwidth: float) -> dict[str, Shape]:
    """What the frame loop gives a model whose frame is `frame` seconds long. A bin is 1/frame Hz wide."""
    lower = round(frame * WIDEBAND_HERTZ)
    widths = {
        "power": lower,
        "upper_power": round(frame * bandwidth) - lower,
        "phase_jitter": padded(round(frame * JITTER_HERTZ)),
    }
    return {name: (1, width) for name, width in widths.items() if width}


def needed_for(results: Iterable[str], nodes: Sequence[Node]) -> tuple[Node, ...]:
    """The nodes that `results` depend on, in this frame or an earlier one."""
    inputs = {node.name: node.inputs for node in nodes}
    needed, pending = set(), list(results)
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += inputs.get(name, ())
    return tuple(node for node in nodes if node.name in needed)


def stateful(nodes: Sequence[Node]) -> list[Node]:
    """The nodes whose values the next frame reads."""
    named: set[str] = set()
    found = []
    for node in nodes:
        named.update(node.inputs)
        if node.rule == "ema" or node.name in named:
            found.append(node)
    return found


def averages_of(source: Node, nodes: Sequence[Node]) -> list[Node]:
    """The averages that take the value of `source` on the first frame."""
    return [node for node in nodes if node.rule == "ema" and node.inputs[0] == source.name != node.name]


def banded_blocks(matrix: Floats, columns: int, group: int) -> Iterator[tuple[int, Floats]]:
    """For each block of `columns`, the first row that holds its weights, and those rows in whole groups."""
    for block in np.hsplit(matrix, matrix.shape[1] // columns):
        used = np.flatnonzero(block.any(axis=1))
        count = math.ceil((np.ptp(used) + 1) / group) * group if len(used) else 0
        first = int(used.min(initial=len(matrix) - count))
        yield first, block[first : first + count]


def check(nodes: Sequence[Node], inputs: Mapping[str, Shape]) -> None:
    """Refuse a graph whose steps would stray outside their arrays: the runtime checks nothing."""
    shapes = {**inputs, **{node.name: node.shape for node in nodes}}
    if not len(nodes) == len(shapes) - len(inputs) <= MAX_NODES:
        raise GaintablesError(f"a model has up to {MAX_NODES} nodes, each with its own name")
    if not all(isinstance(n, int) and 0 < n <= MAX_WIDTH and n % WIDTH == 0 for _, n in shapes.values()):
        raise GaintablesError(f"a model's bins and bands are multiples of {WIDTH}, up to {MAX_WIDTH}")
    if not all(isinstance(n, int) and 0 < n <= MAX_CHANNELS for n, _ in shapes.values()):
        raise GaintablesError(f"a model's nodes have 1 to {MAX_CHANNELS} channels")
    for node in nodes:
        known = all(name in shapes for name in node.inputs)
        finite = all(np.isfinite(array).all() for array in (np.array(node.span), *node.weights))
        if not (known and finite and node.span[0] < node.span[1] and _fits_rule(node, shapes, inputs)):
            raise GaintablesError(f"the node {node.name!r} does not fit its rule: fit the model again")


def _fits_rule(node: Node, shapes: Mapping[str, Shape], inputs: Mapping[str, Shape]) -> bool:
    operands, weights = [shapes[name] for name in node.inputs], [array.shape for array in node.weights]
    # A single channel that is wider than its reader is read from its start.
    elementwise = all(
        shape == node.shape or (shape[0] == node.channels == 1 and shape[1] > node.width)
        for shape in operands
    )
    reads_itself = node.name in node.inputs
    match node.rule:
        case "constant":
            return not operands and node.channels == 1 and weights == [(node.width,)]
        case "linear" if len(operands) == 1:
            channels, width = operands[0]
            by_channel = channels == node.channels and weights == [(width, node.width)]
            return by_channel or weights == [(channels * width, node.channels * node.width)]
        case "tables" | "probability":
            grids = all(
                len(shape) == 2 and 1 < min(shape) <= max(shape) <= MAX_AXIS_POINTS for shape in weights
            )
            distinct = all(x != y for x, y in zip(node.inputs[::2], node.inputs[1::2], strict=False))
            has_axes = not any(name in inputs for name in node.inputs if name != "phase_jitter")
            paired = 0 < len(operands) == 2 * len(weights) and node.channels == 1
            return grids and distinct and has_axes and paired and elementwise
        case "log2" | "peak":
            return len(operands) == 1 and not weights and elementwise and node.channels == 1
        case "ema" | "difference":
            return len(operands) == 2 and not weights and elementwise
        case rule if rule in DENSE_RULES and operands and not reads_itself:
            matrix = sum(channels for channels, _ in operands), node.channels
            aligned = all(width == node.width for _, width in operands)
            return aligned and weights in ([matrix, node.shape], [matrix, (node.channels,)])
    return False
