"""Writing a model's graph down, with the weights that fitting starts from."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaintables.model.graph import Node, Shape

Start = Callable[[Any, Any], Any]
Axis = tuple[float, float, int]  # first point, last point, number of points

_LAYER_AXIS: Axis = (-1, 1, 5)


class Builder:
    """`axes` gives the usual range of each node that a table or a layer reads; the rest span ±1."""

    def __init__(self, inputs: Mapping[str, Shape], axes: Mapping[str, Axis]) -> None:
        self.nodes: list[Node] = []
        self._axes, self._shapes = axes, dict(inputs)
        self._rng = np.random.default_rng(0)

    def add(self, name: str, rule: str, *inputs: str, width: int = 0) -> None:
        """A node without weights. It has the shape of its first input that is made so far."""
        channels, known_width = self._first_shape(inputs)
        self._append(name, rule, inputs, (channels, width or known_width), [], trainable=False)

    def constant(self, name: str, values: ArrayLike) -> None:
        self._append(name, "constant", (), (1, np.size(values)), [values], trainable=False)

    def linear(self, name: str, source: str, matrix: np.ndarray, trainable: bool = False) -> None:
        """Weighted sums over frequency, alike in each channel. Fitting keeps the matrix's zeros."""
        shape = self._shapes.get(source, (1, 0))[0], matrix.shape[1]
        self._append(name, "linear", (source,), shape, [matrix], trainable)

    def project(self, name: str, source: str, shape: Shape) -> None:
        """Weighted sums of all channels at all frequencies, from random weights."""
        inputs = np.prod(self._shapes.get(source, shape))
        matrix = self._rng.normal(0, inputs**-0.5, (inputs, np.prod(shape)))
        self._append(name, "linear", (source,), shape, [matrix], trainable=True)

    def tables(self, name: str, pairs: dict[str, Start | None], width: int = 0, rule: str = "tables") -> None:
        """A table for each "x y" pair of nodes, which starts from a function of them, or from zero."""
        grids = []
        for pair, start in pairs.items():
            x, y = np.meshgrid(*(np.linspace(*self._axis(axis)) for axis in pair.split()), indexing="ij")
            grids.append(np.broadcast_to(start(x, y) if start else 0, x.shape))
        inputs = tuple(" ".join(pairs).split())
        self._append(name, rule, inputs, (1, width or self._first_shape(inputs)[1]), grids, trainable=True)

    def probability(self, name: str, pairs: dict[str, Start | None], width: int = 0) -> None:
        self.tables(name, pairs, width, "probability")

    def layer(
        self,
        name: str,
        rule: str,
        inputs: str,
        channels: int = 1,
        *,
        bias: ArrayLike = 0,
        scale: float = 1,
        start: Mapping[str, float] = {},
        uniform: bool = False,
    ) -> None:
        """A dense layer across channels, whose weights are random but for those named in `start`.

        Each band has its own bias, unless the layer is `uniform`.
        """
        names = tuple(inputs.split())
        width = self._first_shape(names)[1]
        rows = [name for name in names for _ in range(self._shapes.get(name, (1, 0))[0])]
        low, high, _ = np.array([self._axis(name) for name in rows]).T
        matrix = self._rng.normal(0, scale / np.sqrt(len(rows)), (len(rows), channels))
        matrix *= (2 / (high - low))[:, None]
        offsets = np.broadcast_to(bias, channels) - (low + high) / 2 @ matrix
        matrix += np.array([start.get(name, 0) for name in rows])[:, None]
        offsets = offsets if uniform else np.repeat(offsets[:, None], width, axis=1)
        self._append(name, rule, names, (channels, width), [matrix, offsets], trainable=True)

    def recurrent(self, name: str, inputs: str, rates: np.ndarray, uniform: bool = False) -> None:
        """An update-gate RNN (Collins et al. 2017) that the bands share, with a channel for each rate."""
        self._shapes[name] = len(rates), self._first_shape(tuple(inputs.split()))[1]
        inputs, odds = f"{inputs} {name}", np.log2(rates / (1 - rates))
        self.layer(f"{name}_gate", "sigmoid", inputs, len(rates), bias=odds, uniform=uniform)
        self.layer(f"{name}_candidate", "softsign", inputs, len(rates), scale=1.5, uniform=uniform)
        self.add(name, "ema", f"{name}_candidate", f"{name}_gate")

    def _axis(self, name: str) -> Axis:
        return self._axes.get(name.removeprefix("upper_"), _LAYER_AXIS)

    def _first_shape(self, names: tuple[str, ...]) -> Shape:
        return next(self._shapes[name] for name in names if name in self._shapes)

    def _append(
        self, name: str, rule: str, inputs: tuple[str, ...], shape: Shape, weights: list[Any], trainable: bool
    ) -> None:
        self._shapes[name] = channels, width = shape
        arrays = tuple(np.ascontiguousarray(array, np.float32) for array in weights)
        self.nodes.append(Node(name, rule, inputs, width, arrays, self._axis(name)[:2], channels, trainable))
