"""The numbers that the optimiser moves: offsets from a model's weights, in units that suit one step size."""

from collections.abc import Sequence
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from gaintables.fitting.forward import Weights
from gaintables.model import Model
from gaintables.model.graph import DENSE_RULES, Node

Offsets = dict[str, list[Array]]

_TABLE_SCALE = 3.0
_DENSE_SCALE, _LINEAR_SCALE = 3.0, 2.0  # over the typical size of a weight


def zero_offsets(nodes: Sequence[Node]) -> Offsets:
    def shapes(node: Node) -> list[tuple[int, ...]]:
        if node.is_tables:
            return [tuple(_tents(n).shape[1] for n in grid.shape) for grid in node.weights]
        if node.rule in DENSE_RULES and node.weights[1].ndim == 2:
            return [node.weights[0].shape, (node.channels, _tents(node.width).shape[1])]
        return [array.shape for array in node.weights]

    return {node.name: list(map(jnp.zeros, shapes(node))) for node in nodes if node.trainable}


def is_matrix(node: Node, index: int) -> bool:
    """Whether these weights multiply a vector, and have no smooth shape or zeros to keep."""
    return (
        not node.is_tables and index == 0 and min(node.weights[0].shape) >= 4 and bool(node.weights[0].all())
    )


def weights_at(model: Model, offsets: Offsets) -> Weights:
    return {node.name: _moved(model, node, offsets.get(node.name)) for node in model.nodes}


def model_at(model: Model, offsets: Offsets) -> Model:
    weights = weights_at(model, offsets)
    return replace(
        model, nodes=tuple(replace(n, weights=tuple(map(np.asarray, weights[n.name]))) for n in model.nodes)
    )


def _moved(model: Model, node: Node, offsets: list[Array] | None) -> list[Array]:
    if offsets is None:
        return list(map(jnp.asarray, node.weights))
    if node.is_tables:
        return [
            grid + _TABLE_SCALE * _tents(len(grid)) @ offset @ _tents(len(grid.T)).T
            for grid, offset in zip(node.weights, offsets, strict=True)
        ]
    matrix = node.weights[0]
    if node.rule not in DENSE_RULES:
        return [matrix + _LINEAR_SCALE * np.sqrt(np.mean(matrix**2)) * (matrix != 0) * offsets[0]]

    # The offset is for inputs that are scaled to ±1.
    channels = {other.name: other.channels for other in model.nodes}
    low, high = np.array([model.spans[name] for name in node.inputs for _ in range(channels.get(name, 1))]).T
    change = offsets[0] * (_DENSE_SCALE / np.sqrt(len(matrix)) * 2 / (high - low))[:, None]
    bias, shift = node.weights[1], (low + high) / 2 @ change
    if bias.ndim == 1:
        return [matrix + change, bias + offsets[1] - shift]
    return [matrix + change, bias + offsets[1] @ _tents(node.width).T - shift[:, None]]


def _tents(points: int) -> np.ndarray:
    """(points, functions): tents of several widths, so that what one point learns reaches its neighbours."""
    place = np.linspace(0, 1, points)[:, None]
    tents = [np.maximum(0, 1 - np.abs(place - np.linspace(0, 1, n)) * (n - 1)) for n in (2, 4, points)]
    return np.hstack([0.5 * tents[0], 0.6 * tents[1], 0.6 * tents[2]], dtype=np.float32)
